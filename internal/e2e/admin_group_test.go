package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

func TestAdminManagesAGroupsSettings(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		a, group := c.admin, c.name("group")
		has := func(brokers map[string]admin.GroupConfig) {
			t.Helper()
			described, err := a.DescribeGroup(c.ctx, group)
			require.NoError(t, err)
			assert.Equal(t, admin.Group{Name: group, Brokers: brokers}, described)
			listed, err := a.ListGroups(c.ctx)
			require.NoError(t, err)
			assert.Contains(t, listed, described)
		}
		require.ErrorIs(t, a.UpdateGroup(c.ctx, group, admin.WithMaxRetries(1)), admin.ErrGroupNotFound)
		_, err := a.Lag(c.ctx, group)
		require.ErrorIs(t, err, admin.ErrGroupNotFound)
		_, err = a.DescribeGroup(c.ctx, group)
		require.ErrorIs(t, err, admin.ErrGroupNotFound, "asking does not create it")

		require.NoError(t, a.CreateGroup(c.ctx, group, admin.WithMaxRetries(3), admin.OnBrokers("broker-a")))
		require.NoError(t, a.UpdateGroup(c.ctx, group, admin.WithConsumption(false)))
		onA := admin.GroupConfig{MaxRetries: 3}
		has(map[string]admin.GroupConfig{"broker-a": onA})

		require.NoError(t, a.CreateGroup(c.ctx, group))
		require.ErrorIs(t, a.CreateGroup(c.ctx, group, admin.WithMaxRetries(4)), admin.ErrExists)
		err = a.UpdateGroup(c.ctx, group, admin.WithOrderedDelivery(true), admin.OnBrokers("broker-b"))
		if c.is5() {
			require.NoError(t, err)
		} else {
			require.ErrorIs(t, err, rocketmq.ErrUnsupported)
		}
		has(map[string]admin.GroupConfig{"broker-a": onA, "broker-b": {Consumption: true, MaxRetries: 16, OrderedDelivery: c.is5()}})
	})
}

func TestAdminFollowsAGroupFromItsStartToItsDeletion(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		a, topic, group := c.admin, c.newTopic(2), c.name("group")
		adminFill(c, topic, 3)
		lagIs := func(committed, end int64) (want []admin.QueueLag) {
			for _, q := range c.queues(topic) {
				want = append(want, admin.QueueLag{QueueRange: admin.QueueRange{Queue: q, End: end}, Committed: committed, Lag: end - max(committed, 0)})
			}
			lags, err := a.Lag(c.ctx, group, topic)
			require.NoError(t, err)
			assert.Equal(t, want, lags)
			return want
		}
		none := int64(0)
		if c.is5() {
			none = admin.NoOffset
		}
		lagIs(none, 3)

		member := c.newClient()
		reader := adminConsume(c, member, group, topic, nil)
		c.awaitDrained(group, topic)
		live, err := a.Members(c.ctx, group)
		require.NoError(t, err)
		require.Len(t, live.Members, 1, "two brokers see the same member")
		assert.Equal(t, admin.Membership{
			Members:       []admin.Member{{ID: member.ID(), Addr: live.Members[0].Addr, Language: "GO"}},
			Subscriptions: map[string]string{topic: "*"},
		}, live)
		assert.Contains(t, live.Members[0].Addr, "127.0.0.1:")
		require.ErrorIs(t, a.DeleteGroup(c.ctx, group), admin.ErrGroupActive)

		require.NoError(t, reader.Shutdown(c.ctx))
		adminFill(c, topic, 2)
		all, err := a.Lag(c.ctx, group)
		require.NoError(t, err)
		assert.Subset(t, all, lagIs(3, 5), "the group's topics are found without being named")

		require.NoError(t, a.DeleteGroup(c.ctx, group))
		require.ErrorIs(t, a.DeleteGroup(c.ctx, group), admin.ErrGroupNotFound)
		_, err = a.DescribeTopic(c.ctx, protocol.RetryTopic(group))
		require.ErrorIs(t, err, rocketmq.ErrTopicNotFound)
		lagIs(none, 5)
	})
}
