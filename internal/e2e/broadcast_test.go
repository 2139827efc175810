package e2e

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq/consumer"
)

func TestBroadcastReachesEveryMemberAndResumesAfterARestart(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group, folder := c.newTopic(2), c.name("group"), t.TempDir()
		start := func(file string, options ...consumer.Option) (*consumer.DefaultPushConsumer, *deliveryLog) {
			log := new(deliveryLog)
			options = append(options, consumer.WithBroadcast(), consumer.WithOffsetFile(filepath.Join(folder, file)), consumer.WithStart(consumer.FromLast))
			return c.runHandler(group, topic, consumer.All(), log.handle, options...), log
		}
		c.sendNumbers(topic, -5, 0, nil)
		restarted, before := start("a.json")
		_, steady := start("b.json", consumer.WithOrder(consumer.ByQueue))
		c.sendNumbers(topic, 0, 20, nil)
		c.await("the first messages", func() bool { return before.len() >= 20 })
		require.NoError(t, restarted.Shutdown(c.ctx))

		c.sendNumbers(topic, 20, 30, nil)
		restarted, after := start("a.json")
		c.await("the rest", func() bool { return after.len() >= 10 && steady.len() >= 30 })
		require.NoError(t, restarted.Shutdown(c.ctx))
		assert.ElementsMatch(t, numberTexts(0, 20), before.bodies())
		assert.ElementsMatch(t, numberTexts(20, 30), after.bodies())
		assert.ElementsMatch(t, numberTexts(0, 30), steady.bodies())
		assert.Empty(t, c.backgroundErrors())
	})
}

func TestBroadcastRetriesAtTheMemberThatFailedAndThenDeadLetters(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1), c.name("group")
		start := func(handler consumer.Handler) *consumer.DefaultPushConsumer {
			file := consumer.WithOffsetFile(filepath.Join(t.TempDir(), "offsets.json"))
			return c.runHandler(group, topic, consumer.All(), handler, consumer.WithBroadcast(), file, consumer.WithMaxRetries(2))
		}
		var healthy, failing deliveryLog
		start(healthy.handle)
		pc := start(func(ctx context.Context, d *consumer.Delivery) error {
			return errors.Join(failing.handle(ctx, d), consumer.RetryAfter(time.Millisecond, nil))
		})
		c.sendNumbers(topic, 0, 1, nil)
		c.await("every attempt", func() bool { return failing.len() == 3 && healthy.len() > 0 })
		require.NoError(t, pc.Shutdown(c.ctx))

		letters := failing.all()[0].Queue
		letters.Topic = "%DLQ%" + group
		c.await("the dead letter", func() bool {
			end, _ := c.inst.MaxOffset(c.ctx, letters)
			return end == 1
		})
		assert.Equal(t, 1, healthy.len())
	})
}
