package e2e

import (
	"context"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
)

func TestGroupSharesItsWorkEvenlyAsItShrinksAndGrows(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		order  consumer.Order
		queues int
	}{
		"unordered": {consumer.Unordered, 6},
		"ordered":   {consumer.ByQueue, 6},
		"standby":   {consumer.ByQueue, 1},
	} {
		t.Run(name, func(t *testing.T) {
			forEachCluster(t, func(t *testing.T, c *cluster) { sharesWorkEvenly(t, c, tc.order, tc.queues) })
		})
	}
}

func sharesWorkEvenly(t *testing.T, c *cluster, order consumer.Order, queues int) {
	const perQueue = 5
	topic, group := c.newTopic(queues, admin.OnBrokers("broker-a")), c.name("group")
	type member struct {
		*consumer.DefaultPushConsumer
		seen deliveryLog
	}
	share := func(m *member) int {
		return len(slices.DeleteFunc(m.Assignment(), func(q rocketmq.Queue) bool { return q.Topic != topic }))
	}
	var members []*member
	var everyone deliveryLog
	sent := 0
	for _, size := range []int{3, 2, 3} {
		for len(members) < size {
			m := new(member)
			m.DefaultPushConsumer = c.runHandler(group, topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) error {
				_ = m.seen.handle(ctx, d)
				return everyone.handle(ctx, d)
			}, consumer.WithOrder(order))
			members = append(members, m)
		}
		if len(members) > size { // one with work leaves
			busy := slices.IndexFunc(members, func(m *member) bool { return share(m) > 0 })
			require.NoError(t, members[busy].Shutdown(c.ctx))
			members = slices.Delete(members, busy, busy+1)
		}
		even := make([]int, size)
		for q := range queues {
			even[q%size]++
		}
		c.eventually(func(t *assert.CollectT) {
			var shares []int
			for _, m := range members {
				shares = append(shares, share(m))
			}
			assert.ElementsMatch(t, even, shares)
		})

		var want []int
		for _, m := range members {
			want = append(want, m.seen.len()+perQueue*share(m))
		}
		// The hashes of consecutive digits are consecutive, so each queue gets one key.
		c.sendNumbers(topic, sent, sent+perQueue*queues, func(n int, m *rocketmq.Message) { m.ShardingKey = strconv.Itoa(n % queues) })
		sent += perQueue * queues
		c.awaitBodies(&everyone, numberTexts(0, sent))
		for index, m := range members {
			assert.Equal(t, want[index], m.seen.len(), "in a group of %d", size)
		}
	}
	if order != consumer.Unordered {
		requireKeyOrder(t, &everyone)
	}
}

func TestPulledMessagesComeAgainUntilTheyAreCommitted(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1), c.name("group")
		c.sendNumbers(topic, 0, 70, func(_ int, m *rocketmq.Message) { m.ShardingKey = "one" })
		start := func() *consumer.DefaultPullConsumer {
			pc := c.newPuller(group, consumer.WithManualCommit())
			require.NoError(t, pc.Subscribe(topic, consumer.All()))
			require.NoError(t, pc.Start(c.ctx))
			return pc
		}
		for _, commits := range []bool{false, true} {
			pc := start()
			require.Equal(t, numberTexts(0, 70), c.pollBodies(pc, 70))
			if commits {
				require.NoError(t, pc.Commit(c.ctx))
			}
			require.NoError(t, pc.Shutdown(c.ctx))
		}

		pc := start()
		brief, cancel := context.WithTimeout(c.ctx, 300*time.Millisecond)
		defer cancel()
		ds, err := pc.Poll(brief, 10)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Empty(t, ds)
		c.sendNumbers(topic, 70, 71, nil)
		assert.Equal(t, []string{"70"}, c.pollBodies(pc, 1))
	})
}

func TestRolesOfOneClientStopSeparately(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, shared := c.newTopic(1), c.newClient()
		var seen deliveryLog
		pc := c.newPushOn(shared, c.name("group"))
		require.NoError(t, pc.Subscribe(topic, consumer.All(), seen.handle))
		require.NoError(t, pc.Start(c.ctx))
		first, second := c.patientProducer(shared), c.patientProducer(shared)
		msg := &rocketmq.Message{Topic: topic, Body: []byte("0")}
		_, err := first.Send(c.ctx, msg)
		require.NoError(t, err)

		require.NoError(t, first.Shutdown(c.ctx))
		c.sendNumbers(topic, 1, 5, nil)
		c.awaitBodies(&seen, numberTexts(0, 5))

		require.NoError(t, pc.Shutdown(c.ctx))
		result, err := second.Send(c.ctx, msg)
		require.NoError(t, err)
		c.awaitStored(topic, result.ID)
	})
}

func TestConsumersThatCannotWorkDoNotStart(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1)
		cutOff := c.newClient(client.WithDialer(func(context.Context, string, string) (net.Conn, error) { return nil, errNotToday }))
		push, pull := c.newPushOn(cutOff, c.name("group")), c.newPuller(c.name("group"))
		require.NoError(t, push.Subscribe(topic, consumer.All(), new(deliveryLog).handle))
		assert.ErrorIs(t, push.Start(c.ctx), errNotToday)

		assert.ErrorIs(t, pull.Subscribe("", consumer.All()), rocketmq.ErrInvalid)
		assert.ErrorIs(t, pull.Subscribe(topic, consumer.Tags()), rocketmq.ErrInvalid)
		_, err := consumer.NewPull(cutOff, "")
		assert.ErrorIs(t, err, rocketmq.ErrInvalid)
		for _, half := range []client.Option{client.WithCredentials("", "secret"), client.WithCredentials("key", "")} {
			_, err = client.New(client.WithNameServers(c.nameServers...), half)
			assert.ErrorIs(t, err, rocketmq.ErrInvalid)
		}
	})
}
