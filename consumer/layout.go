package consumer

import (
	"context"
	"errors"
	"fmt"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// layout is how a broker stores a topic.
type layout uint8

const (
	unasked layout = iota
	ordinary
	// batchQueue stores a batch as one record.
	batchQueue
	// compacted is read from a log of its own, without the broker's filters.
	compacted
	// undisclosed is the answer of a proxy, and to an account without the right to ask.
	undisclosed
)

func (m *member) layoutOf(ctx context.Context, q rocketmq.Queue) (layout, error) {
	answer, err := m.instance.CallReadable(ctx, q, protocol.TopicRequest(protocol.ReqTopicConfig, q.Topic))
	switch {
	case answer == nil || instance.HasCode(err, rocketmq.CodeBusy) || instance.HasCode(err, rocketmq.CodeGoAway):
		return unasked, err
	case answer.Version < instance.FirstVersion5:
		return ordinary, nil
	case err != nil:
		return undisclosed, nil
	}
	config, _ := protocol.Unmarshal[protocol.TopicConfig](answer.Body)
	switch {
	case config.Attributes["queue.type"] == "BatchCQ":
		return batchQueue, nil
	case config.Attributes["cleanup.policy"] == "COMPACTION":
		return compacted, nil
	}
	return ordinary, nil
}

// fitFilter makes sure that q's broker filters as s says. It judges a batch
// queue's entries by their batch's header, so there tags are left to the intake.
// An SQL filter that it cannot run is refused: a pull would ignore it.
func (m *member) fitFilter(ctx context.Context, s *protocol.Subscription, q rocketmq.Queue) error {
	sql := s.Type == protocol.ExpressionSQL
	if !sql && s.Tags == nil {
		return nil
	}
	switch l, err := m.layoutOf(ctx, q); {
	case err != nil:
		return err
	case sql && l == batchQueue:
		return fmt.Errorf("%w: an SQL filter cannot see into the batches of the batch-queue topic %s", rocketmq.ErrUnsupported, q.Topic)
	case sql && l == compacted:
		return fmt.Errorf("%w: brokers apply no SQL filter to the compaction topic %s", rocketmq.ErrUnsupported, q.Topic)
	case sql:
		return m.checkSQL(ctx, s, q)
	case l == batchQueue:
		s.Expression, s.Tags, s.TagHashes = "*", nil, nil
	}
	return nil
}

func (m *member) checkSQL(ctx context.Context, s *protocol.Subscription, q rocketmq.Queue) error {
	_, err := m.instance.CallReadable(ctx, q, protocol.FilterCheck{ClientID: m.instance.ID, Group: m.group, Subscription: *s}.Command())
	switch {
	case instance.HasCode(err, rocketmq.CodeBadFilter):
		return fmt.Errorf("%w: %w", protocol.Invalid("filter", "%s cannot parse %q", q.Broker, s.Expression), err)
	case errors.Is(err, rocketmq.ErrUnsupported), errors.Is(err, rocketmq.ErrAccessDenied):
		return nil // the right to pull does not depend on the right to ask
	case instance.HasCode(err, rocketmq.CodeSystemError):
		return fmt.Errorf("%w: SQL filters need enablePropertyFilter=true on %s: %w", rocketmq.ErrUnsupported, q.Broker, err)
	}
	return err
}

// checkFilter asks each broker of a topic whether it can run an SQL filter. One
// that does not answer is asked again before its queues are read.
func (m *member) checkFilter(ctx context.Context, s *subscription, route *protocol.Route) error {
	if s.Type != protocol.ExpressionSQL {
		return nil
	}
	return instance.Each(byBroker(route.Readable, route.Host), func(_ int, queues []rocketmq.Queue) error {
		err := m.fitFilter(ctx, new(s.Subscription), queues[0])
		if errors.Is(err, rocketmq.ErrUnsupported) || errors.Is(err, rocketmq.ErrInvalid) {
			return err
		}
		return nil
	})
}
