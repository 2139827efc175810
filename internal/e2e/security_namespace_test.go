package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

// newTenant returns a link in a fresh namespace that has the topic orders.
func (c *cluster) newTenant() (link, string) {
	namespace := c.name("ns")
	l := c.newLink(client.WithNamespace(namespace))
	require.NoError(c.t, admin.New(l.client).CreateTopic(c.ctx, "orders", admin.WithQueues(1)))
	return l, namespace
}

func TestNamespacesSeparateEqualNames(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		other, _ := c.newTenant()
		_, err := other.send("orders", "for the other tenant")
		require.NoError(t, err)

		l, namespace := c.newTenant()
		l.exchange("billing", "orders")
		c.awaitDrained(namespace+"%billing", namespace+"%orders")
		assert.Equal(t, "for the other tenant", string(other.consume("billing", "orders", consumer.WithOrder(consumer.ByQueue)).next().Body))
	}, secured)
}

func TestNamespaceIsHiddenOnRetriesAndDeadLetters(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		l, namespace := c.newTenant()
		l.failToTheEnd("billing", "orders")
		c.await("the dead-letter topic", func() bool {
			_, err := c.inst.RefreshRoute(c.ctx, "%DLQ%"+namespace+"%billing")
			return err == nil
		})
		dead := l.consume("audit", "%DLQ%billing").next()
		assert.Equal(t, []string{"fail", "%DLQ%billing", "%DLQ%billing"}, []string{string(dead.Body), dead.Topic, dead.Queue.Topic})
	}, secured)
}

func TestNamespaceV2KeepsNames(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		l, topic, group := c.newLink(client.WithNamespaceV2("tenant")), c.newTopic(1), c.name("group")
		l.exchange(group, topic)
		l.failToTheEnd(group, topic)
		c.awaitDrained(group, topic)
	}, secured)
}

func TestNamespaceIsSharedWithJava(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		l, namespace := c.newTenant()
		java := c.peer().With(realcluster.Access{Namespace: namespace, Key: realcluster.AccessKey, Secret: realcluster.SecretKey})
		sent, err := java.Send(c.ctx, realcluster.Message{Topic: "orders", Body: []byte("from Java")})
		require.NoError(t, err)
		reader := l.consume("billing", "orders")
		got := reader.next()
		assert.Equal(t, []string{sent[0].ID, "orders", "from Java"}, []string{got.ID, got.Topic, string(got.Body)})
		require.NoError(t, reader.Shutdown(c.ctx))

		// Java takes the group over where Go left it.
		_, err = l.send("orders", "from Go")
		require.NoError(t, err)
		successor, err := java.Consume(c.ctx, realcluster.ConsumerConfig{Group: "billing", Topic: "orders", FromFirst: true})
		require.NoError(t, err)
		c.awaitDrained(namespace+"%billing", namespace+"%orders")
		require.NoError(t, successor.Stop(c.ctx))
		received := successor.Received()
		require.Len(t, received, 1)
		assert.Equal(t, []string{"orders", "from Go"}, []string{received[0].Topic, string(received[0].Body)})
	}, secured, onlyReal)
}
