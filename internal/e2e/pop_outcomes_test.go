package e2e

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

func TestPopManualOutcomesCountAfterTheFirstLease(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1, onCalmBroker), c.name("group")
		c.sendNumbers(topic, 0, 6, nil)
		pc, err := consumer.NewPop(c.newClient(), group, consumer.WithStart(consumer.FromFirst), consumer.WithLease(shortLease))
		require.NoError(t, err)
		var held deliveryLog
		require.NoError(t, pc.SubscribeManual(topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) { _ = held.handle(ctx, d) }))
		require.NoError(t, pc.Start(c.ctx))
		c.awaitBodies(&held, numberTexts(0, 6))

		// This retry takes longer than a lease, so the others have been renewed when it comes.
		first := held.all()
		require.NoError(t, first[0].Nack(consumer.RetryAfter(shortLease+time.Second, errPopHandler)))
		c.awaitBodies(&held, append(numberTexts(0, 6), string(first[0].Body)))
		retry := held.all()[6]
		assert.Equal(t, []any{first[0].ID, topic, 1}, []any{retry.ID, retry.Topic, retry.Retries})

		require.NoError(t, first[1].Nack(consumer.DeadLetter(errPopHandler)))
		for _, d := range slices.Backward(held.all()[2:]) {
			require.NoError(t, errors.Join(d.Extend(), d.Ack(), d.Ack()))
		}
		require.NoError(t, pc.Shutdown(c.ctx))
		assert.Equal(t, first[1].ID, c.awaitDeadLetterRecords(group, 1)[0].ID)
		c.requireAllAcked(group, topic)
	}, only5)
}

func TestPopDeadLettersAnUndecodableRecord(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1, onCalmBroker), c.name("group")
		q := c.queues(topic)[0]
		c.sendNumbers(topic, 0, 2, nil)
		damaged := protocol.Send{Group: group, Queue: q, SysFlag: protocol.SysFlag(protocol.Zlib), BornAt: time.Now(), Body: []byte("this is no zlib stream")}
		_, err := c.inst.CallMaster(c.ctx, q, damaged.Command())
		require.NoError(t, err)
		c.sendNumbers(topic, 2, 4, nil)

		var seen deliveryLog
		pc := c.runPop(group, topic, consumer.All(), seen.handle)
		c.awaitBodies(&seen, numberTexts(0, 4))
		letters := rocketmq.Queue{Topic: "%DLQ%" + group, Broker: q.Broker}
		c.await("the dead letter, as it was stored", func() bool {
			answer, _ := c.inst.CallMaster(c.ctx, letters, pullAllRequest(letters, 0))
			return answer != nil && bytes.Contains(answer.Body, damaged.Body)
		})
		require.NoError(t, pc.Shutdown(c.ctx))
		assert.ErrorIs(t, errors.Join(c.backgroundErrors()...), consumer.ErrUndecodable)

		reports := len(c.backgroundErrors())
		c.requireAllAcked(group, topic)
		assert.Len(t, c.backgroundErrors(), reports, "the record came again")
		assert.EqualValues(t, 1, c.maxOffsets(letters.Topic)[letters])
	}, only5)
}
