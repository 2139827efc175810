package consumer

import (
	"context"
	"fmt"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// keepsBatches reports whether q belongs to a batch-queue topic, which stores a
// batch as one record. A server that will not say counts as a no.
func (m *member) keepsBatches(ctx context.Context, q rocketmq.Queue) (bool, error) {
	answer, err := m.instance.CallReadable(ctx, q, protocol.TopicRequest(protocol.ReqTopicConfig, q.Topic))
	if instance.IsRefusal(err) && !instance.HasCode(err, rocketmq.CodeBusy) && !instance.HasCode(err, rocketmq.CodeGoAway) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	config, _ := protocol.Unmarshal[protocol.TopicConfig](answer.Body)
	return config.Attributes["queue.type"] == "BatchCQ", nil
}

// fitFilter keeps a broker from skipping whole batches: it filters by a batch's
// header and never looks at the entries. So tags are left to the intake, and an
// SQL filter, which only a broker can run, is refused.
func (m *member) fitFilter(ctx context.Context, s *protocol.Subscription, q rocketmq.Queue) error {
	if s.Type == protocol.ExpressionTag && s.Tags == nil {
		return nil
	}
	if batches, err := m.keepsBatches(ctx, q); !batches {
		return err
	}
	if s.Type == protocol.ExpressionSQL {
		return fmt.Errorf("%w: an SQL filter cannot see into the batches of the batch-queue topic %s", rocketmq.ErrUnsupported, q.Topic)
	}
	s.Expression, s.Tags, s.TagHashes = "*", nil, nil
	return nil
}
