package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// lockRenewal is well within the minute after which a queue lock lapses.
const lockRenewal = 10 * time.Second

// queueLock keeps two redrives off one queue.
type queueLock struct {
	master
	queue     rocketmq.Queue
	holder    string
	renewedAt time.Time
}

func (l *queueLock) request(code int32) *remoting.Command {
	return protocol.LockRequest(code, protocol.ToolsGroup, l.holder, []rocketmq.Queue{l.queue})
}

func (l *queueLock) try(ctx context.Context) (held bool, err error) {
	l.renewedAt = time.Now()
	locked, err := ask[protocol.Locked](ctx, l.master, l.request(protocol.ReqLock))
	return len(locked.Queues) > 0, err
}

func (l *queueLock) await(ctx context.Context) error {
	for pause := instance.Reconnecting(); ; {
		if held, err := l.try(ctx); held || err != nil {
			return err
		}
		if !instance.Sleep(ctx, pause.Next()) {
			return fmt.Errorf("another redrive is under way: %w", ctx.Err())
		}
	}
}

func (l *queueLock) renew(ctx context.Context) error {
	if time.Since(l.renewedAt) < lockRenewal {
		return nil
	}
	held, err := l.try(ctx)
	if err == nil && !held {
		err = errors.New("another redrive has taken over")
	}
	return err
}

// release is best effort, since the lock also lapses by itself.
func (l *queueLock) release(ctx context.Context) {
	_, _ = l.call(context.WithoutCancel(ctx), l.request(protocol.ReqUnlock))
}
