package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/consumer"
)

func TestAdminCreatesATopicWhereItIsTold(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		everywhere := c.newTopic(3)
		assert.Len(t, c.inst.CachedRoute(everywhere).Writable, 6, "the client's route is fresh on return")
		assert.Len(t, c.queues(c.newTopic(2, admin.OnCluster("DefaultCluster"))), 4)
		onB := c.newTopic(1, admin.OnBrokers("broker-b"))
		assert.Equal(t, []rocketmq.Queue{{Topic: onB, Broker: "broker-b"}}, c.queues(onB))

		require.ErrorIs(t, c.admin.CreateTopic(c.ctx, c.name("topic"), admin.OnCluster("elsewhere")), rocketmq.ErrNoBroker)
	})
}

func adminTopicConfig(queues, readQueues int, permission admin.Permission) admin.TopicConfig {
	return admin.TopicConfig{Queues: queues, ReadQueues: readQueues, Permission: permission, Type: admin.Normal}
}

func TestAdminChangesOnlyWhatItIsTold(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		a, topic := c.admin, c.newTopic(12)
		has := func(onA, onB admin.TopicConfig) {
			t.Helper()
			want := admin.Topic{Name: topic, Brokers: map[string]admin.TopicConfig{"broker-a": onA, "broker-b": onB}}
			described, err := a.DescribeTopic(c.ctx, topic)
			require.NoError(t, err)
			assert.Equal(t, want, described)
			listed, err := a.ListTopics(c.ctx)
			require.NoError(t, err)
			assert.Contains(t, listed, want)
		}
		twelve := adminTopicConfig(12, 12, admin.ReadWrite)

		require.NoError(t, a.CreateTopic(c.ctx, topic), "the default of 8 queues contradicts nothing")
		require.NoError(t, a.CreateTopic(c.ctx, topic, admin.WithQueues(12)))
		require.ErrorIs(t, a.CreateTopic(c.ctx, topic, admin.WithQueues(2)), admin.ErrExists)
		has(twelve, twelve)

		require.NoError(t, a.UpdateTopic(c.ctx, topic, admin.WithQueues(3), admin.OnBrokers("broker-b")))
		has(twelve, adminTopicConfig(3, 12, admin.ReadWrite))
		assert.Len(t, c.inst.CachedRoute(topic).Writable, 15)

		require.ErrorIs(t, a.UpdateTopic(c.ctx, topic, admin.WithReadQueues(3), admin.OnBrokers("broker-a")), rocketmq.ErrInvalid)
		require.NoError(t, a.UpdateTopic(c.ctx, topic, admin.WithReadQueues(3), admin.OnBrokers("broker-b")))
		require.NoError(t, a.UpdateTopic(c.ctx, topic, admin.WithPermission(admin.ReadOnly)))
		has(adminTopicConfig(12, 12, admin.ReadOnly), adminTopicConfig(3, 3, admin.ReadOnly))

		require.ErrorIs(t, a.UpdateTopic(c.ctx, c.name("unknown"), admin.WithQueues(1)), rocketmq.ErrTopicNotFound)
	})
}

func TestAdminSetsTopicAttributesOrSaysThatItCannot(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		a, topic := c.admin, c.name("typed")
		options := []admin.TopicOption{admin.WithQueues(1), admin.WithMessageType(" fifo"), admin.WithCompaction()}
		err := a.CreateTopic(c.ctx, topic, options...)
		if !c.is5() {
			require.ErrorIs(t, err, rocketmq.ErrUnsupported)
			_, err = a.DescribeTopic(c.ctx, topic)
			require.ErrorIs(t, err, rocketmq.ErrTopicNotFound)
			return
		}
		require.NoError(t, err)
		require.NoError(t, a.CreateTopic(c.ctx, topic, options...))
		require.ErrorIs(t, a.CreateTopic(c.ctx, topic, admin.WithMessageType(admin.Delay)), admin.ErrExists)

		require.NoError(t, a.UpdateTopic(c.ctx, topic, admin.WithMessageType(admin.Transaction), admin.WithCompaction()))
		require.NoError(t, a.UpdateTopic(c.ctx, topic, admin.WithQueues(2)))
		described, err := a.DescribeTopic(c.ctx, topic)
		require.NoError(t, err)
		assert.Equal(t, admin.TopicConfig{
			Queues: 2, ReadQueues: 2, Permission: admin.ReadWrite, Type: admin.Transaction,
			Attributes: map[string]string{"message.type": "TRANSACTION", "cleanup.policy": "COMPACTION"},
		}, described.Brokers["broker-b"])
	})
}

func TestAdminDeletesATopicWithItsOffsets(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		a, topic, group := c.admin, c.newTopic(1), adminNewGroup(c)
		adminFill(c, topic, 3)
		_, err := a.ResetOffsets(c.ctx, group, topic, admin.ToEnd())
		require.NoError(t, err)

		require.NoError(t, a.DeleteTopic(c.ctx, topic))
		_, err = a.DescribeTopic(c.ctx, topic)
		require.ErrorIs(t, err, rocketmq.ErrTopicNotFound)
		// A registration that was under way can bring the bare route back once.
		c.eventually(func(t *assert.CollectT) { assert.ErrorIs(t, a.DeleteTopic(c.ctx, topic), rocketmq.ErrTopicNotFound) })
		listed, err := a.ListTopics(c.ctx)
		require.NoError(t, err)
		assert.False(t, slices.ContainsFunc(listed, func(listed admin.Topic) bool { return listed.Name == topic }))

		// The group must not skip the start of a new topic with the old name.
		require.NoError(t, a.CreateTopic(c.ctx, topic, admin.WithQueues(1)))
		adminFill(c, topic, 5)
		reader := adminConsume(c, c.newClient(), group, topic, nil, consumer.WithStart(consumer.FromFirst))
		c.await("all of the new topic", func() bool { return len(reader.records()) >= 10 })
	})
}
