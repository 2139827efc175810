package instance

import (
	"context"
	"errors"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// FirstVersion5 is RocketMQ 5.0.0 in the version field of an answer.
const FirstVersion5 = 413

// MinOffset returns the offset of the oldest message that q still holds.
func (i *Instance) MinOffset(ctx context.Context, q rocketmq.Queue) (int64, error) {
	answer, err := i.CallReadable(ctx, q, protocol.MinOffsetRequest(q))
	if errors.Is(err, rocketmq.ErrAccessDenied) {
		// ACL 2.0 keeps that request for the action Get. A subscriber may search
		// by time, and the answer to that is never below the minimum.
		answer, err = i.CallReadable(ctx, q, protocol.SearchOffsetRequest(q, time.UnixMilli(0)))
	}
	return offsetOf(answer, err)
}

// MaxOffset returns the offset that q's next message will get.
func (i *Instance) MaxOffset(ctx context.Context, q rocketmq.Queue) (int64, error) {
	return offsetOf(i.CallReadable(ctx, q, protocol.MaxOffsetRequest(q)))
}

func offsetOf(answer *remoting.Command, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return protocol.ParseOffset(answer)
}

// SearchOffset returns the offset of the first message stored at or after t, or
// the queue's end if there is none. It may read messages in the name of group.
func (i *Instance) SearchOffset(ctx context.Context, group string, q rocketmq.Queue, t time.Time) (int64, error) {
	t = t.Truncate(time.Millisecond)
	answer, err := i.CallReadable(ctx, q, protocol.SearchOffsetRequest(q, t))
	if err != nil || answer.Version >= FirstVersion5 {
		return offsetOf(answer, err)
	}
	// 4.9 finds the nearest message on either side, and any one of those that
	// share a millisecond. So start just before t and read on.
	offset, err := offsetOf(i.CallReadable(ctx, q, protocol.SearchOffsetRequest(q, t.Add(-time.Millisecond))))
	for found := false; err == nil && !found; {
		offset, found, err = i.scanFor(ctx, group, q, offset, t)
	}
	return offset, err
}

// scanFor reads one answer's worth of messages, looking for one stored at or after t.
func (i *Instance) scanFor(ctx context.Context, group string, q rocketmq.Queue, offset int64, t time.Time) (next int64, found bool, err error) {
	answer, err := i.CallReadable(ctx, q, protocol.Pull{Group: group, Queue: q, Offset: offset, Count: usualPullCount, Subscription: protocol.Unfiltered(q.Topic)}.Command())
	if answer == nil {
		return 0, false, err
	}
	pulled, err := protocol.ParsePull(answer, i.Broker(q.Broker).Addr(protocol.MasterID))
	if err != nil {
		return 0, false, err
	}
	messages, err := protocol.AppendStored(nil, pulled.Body)
	for _, message := range messages {
		if !message.StoredAt().Before(t) {
			return message.Offset, true, nil
		}
	}
	return pulled.Next, pulled.Next <= offset, err
}
