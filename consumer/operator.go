package consumer

import (
	"context"
	"fmt"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// Serve answers what mqadmin and the dashboard ask through a broker.
func (m *member) Serve(ctx context.Context, _ *remoting.Conn, request *remoting.Command) *remoting.Command {
	if protocol.OperatorGroup(request) != m.group {
		return nil
	}
	switch topic := request.Fields.Get("topic"); request.Code {
	case protocol.ReqRunningInfo:
		return m.runningInfo(ctx, request.Fields.Bool("jstackEnable")).Answer()
	case protocol.ReqConsumerStatus:
		return protocol.ConsumerStatusAnswer(m.offsetsIn(topic))
	case protocol.ReqConsumeDirectly:
		result, err := m.consumeDirectly(ctx, request.Fields.Get("brokerName"), request.Body)
		if err != nil {
			return remoting.NewResponse(rocketmq.CodeSystemError, err.Error())
		}
		return result.Answer()
	default:
		if err := m.resetOffsets(ctx, topic, request.Body); err != nil {
			// Brokers take no answer to a reset, so only the application can be told.
			err = fmt.Errorf("rocketmq: an operator's reset of %s in %s: %w", m.group, topic, err)
			m.instance.ReportUnlessDone(ctx, err)
			return remoting.NewResponse(rocketmq.CodeSystemError, err.Error())
		}
		return remoting.NewResponse(rocketmq.CodeSuccess, "")
	}
}

// offsetsIn returns the offsets that the member would commit now.
func (m *member) offsetsIn(topic string) map[rocketmq.Queue]int64 {
	offsets := make(map[rocketmq.Queue]int64)
	for _, o := range m.ownersOf(topic) {
		if pq := o.current.Load(); pq != nil {
			offsets[o.queue] = pq.commitOffset()
		}
	}
	return offsets
}

// resetOffsets obeys the reset that a broker pushes to all members. Each moves its own queues.
func (m *member) resetOffsets(ctx context.Context, topic string, body []byte) error {
	offsets, err := protocol.ParsePushedReset(topic, body)
	if err != nil {
		return fmt.Errorf("it is malformed and changes nothing: %w", err)
	}
	return instance.Each(m.ownersOf(topic), func(_ int, o *queueOwner) error {
		offset, listed := offsets[o.queue]
		if !listed {
			return nil
		}
		m.instance.Log.WithField("group", m.group).Infof("an operator moves %s to offset %d", o.queue, offset)
		return o.moveTo(ctx, offset, true)
	})
}
