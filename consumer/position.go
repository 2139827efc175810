package consumer

import (
	"context"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Position is a place in a queue: [FromFirst], [FromLast], [FromTime] or [FromOffset].
type Position interface {
	locate(ctx context.Context, i *instance.Instance, group string, q rocketmq.Queue) (int64, error)
	// consumeFromWhere is what heartbeats call the position.
	consumeFromWhere() string
}

// End is one of the two ends of a queue.
type End bool

const (
	// FromLast is after the newest message.
	FromLast End = false
	// FromFirst is the oldest message that the broker still holds.
	FromFirst End = true
)

func (e End) locate(ctx context.Context, i *instance.Instance, _ string, q rocketmq.Queue) (int64, error) {
	if e == FromFirst {
		return i.MinOffset(ctx, q)
	}
	return i.MaxOffset(ctx, q)
}

func (e End) consumeFromWhere() string {
	if e == FromFirst {
		return protocol.FromFirstOffset
	}
	return protocol.FromLastOffset
}

// FromTime is the first message that was stored at or after t, by the broker's clock.
func FromTime(t time.Time) Position { return atTime(t) }

type atTime time.Time

func (t atTime) locate(ctx context.Context, i *instance.Instance, group string, q rocketmq.Queue) (int64, error) {
	return i.SearchOffset(ctx, group, q, time.Time(t))
}

func (atTime) consumeFromWhere() string { return protocol.FromTimestamp }

// FromOffset is the message at an offset. It is for [DefaultPullConsumer.Seek].
func FromOffset(offset int64) Position { return atOffset(offset) }

type atOffset int64

func (o atOffset) locate(ctx context.Context, i *instance.Instance, _ string, q rocketmq.Queue) (int64, error) {
	end, err := i.MaxOffset(ctx, q)
	if err == nil && (o < 0 || int64(o) > end) {
		err = protocol.Invalid("offset", "%d is outside 0 to %d, the end of %s", int64(o), end, q)
	}
	return int64(o), err
}

func (atOffset) consumeFromWhere() string { return protocol.FromLastOffset }
