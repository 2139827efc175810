package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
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
