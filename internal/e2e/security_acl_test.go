package e2e

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/realcluster"
	"github.com/rocketmq/rocketmq/producer"
)

func requireAccessDenied(t *testing.T, err error) {
	t.Helper()
	require.ErrorIs(t, err, rocketmq.ErrAccessDenied)
	require.NotErrorIs(t, err, rocketmq.ErrOutcomeUnknown)
	var refusal *rocketmq.BrokerError
	require.ErrorAs(t, err, &refusal)
	require.NotEmpty(t, refusal.Remark)
	assert.ErrorContains(t, err, refusal.Remark)
	assert.NotContains(t, err.Error(), realcluster.SecretKey)
}

func TestSecuredClusterCarriesEveryRequest(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		l, topic, group := c.newLink(), c.newTopic(2), c.name("group")
		require.NoError(t, l.client.Check(c.ctx))
		l.exchange(group, topic)
		l.failToTheEnd(group, topic)
		c.awaitDrained(group, topic)
		l.exchange(c.name("ordered"), c.newTopic(1), consumer.WithOrder(consumer.ByQueue))
		for _, err := range c.backgroundErrors() {
			assert.NotErrorIs(t, err, rocketmq.ErrAccessDenied)
		}
	}, secured)
}

func TestSecuredClusterRefusesWrongCredentials(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) { refuseWrongCredentials(t, c, c.nameServers...) }, secured)
}

func TestSecuredProxy(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		refuseWrongCredentials(t, c, c.real.Proxy().Addr())
		l := c.newLink()
		require.NoError(t, l.client.Check(c.ctx))
		l.exchange(c.name("group"), c.newTopic(1))
	}, secured, proxied, privateWith(func(config *realcluster.Config) { config.Brokers = 1 }))
}

func refuseWrongCredentials(t *testing.T, c *cluster, nameServers ...string) {
	topic := c.newTopic(1)
	unsigned, err := client.New(client.WithNameServers(nameServers...), client.WithTLS(c.tls), client.WithRequestTimeout(requestTimeout))
	require.NoError(t, err)
	defer unsigned.Close()
	for _, l := range []link{
		c.newLink(client.WithCredentials(realcluster.AccessKey, realcluster.SecretKey+"-wrong")),
		c.newLink(client.WithCredentials("nobody-known", realcluster.SecretKey)),
		c.linkOver(unsigned),
	} {
		requireAccessDenied(t, l.client.Check(c.ctx))
		_, err := l.send(topic, "refused")
		requireAccessDenied(t, err)
		_, err = l.start(c.name("group"), topic)
		requireAccessDenied(t, err)

		outcome := make(chan error, 1)
		message := &rocketmq.Message{Topic: topic, Body: []byte("refused")}
		if err = l.producer.SendAsync(c.ctx, message, func(_ producer.Result, err error) { outcome <- err }); err == nil {
			err = <-outcome
		}
		requireAccessDenied(t, err)
	}
}

func TestSecuredClusterTakesRotatedCredentials(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		secret, topic := atomic.NewString("withdrawn"), c.newTopic(1)
		l := c.newLink(client.WithCredentialsProvider(func(context.Context) (client.Credentials, error) {
			return client.Credentials{AccessKey: realcluster.AccessKey, SecretKey: secret.Load(), SecurityToken: "令牌/token=="}, nil
		}))
		_, err := l.send(topic, "refused")
		requireAccessDenied(t, err)
		secret.Store(realcluster.SecretKey)
		c.await("the new secret to be used", func() bool { return l.client.Check(c.ctx) == nil })
		l.exchange(c.name("group"), topic)
	}, secured)
}

func TestSecuredClusterServesALimitedAccount(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		const password = "limited-password"
		user, group := c.name("user"), c.name("group")
		topic, ordered, foreign := c.newTopic(1), c.newTopic(1), c.newTopic(1)
		if c.is5() {
			c.mqadmin("createUser", "-c", realcluster.ClusterName, "-u", user, "-p", password)
			c.mqadmin("createAcl", "-c", realcluster.ClusterName, "-s", "User:"+user,
				"-r", "Topic:"+topic+",Topic:"+ordered+",Group:"+group, "-a", "Pub,Sub", "-d", "Allow")
		} else {
			c.mqadmin("updateAclConfig", "-c", realcluster.ClusterName, "-a", user, "-s", password, "-m", "false",
				"-i", "DENY", "-u", "DENY", "-t", topic+"=PUB|SUB,"+ordered+"=PUB|SUB", "-g", group+"=SUB")
		}
		l := c.newLink(client.WithCredentials(user, password))
		c.await("the account to reach every broker", func() bool {
			for _, q := range c.queues(topic) {
				if _, err := l.instance().MaxOffset(c.ctx, q); err != nil {
					return false
				}
			}
			return true
		})
		require.NoError(t, l.client.Check(c.ctx))
		l.exchange(group, topic)
		l.failToTheEnd(group, topic)
		c.awaitDrained(group, topic)
		l.exchange(group, ordered, consumer.WithOrder(consumer.ByQueue))
		l.pullAndPop(group, ordered, "fail")
		for _, err := range c.backgroundErrors() {
			assert.NotErrorIs(t, err, rocketmq.ErrAccessDenied)
		}

		_, err := l.send(foreign, "refused")
		requireAccessDenied(t, err)
		message := &rocketmq.Message{Topic: foreign, Body: []byte("refused")}
		_, err = l.producer.SendBatch(c.ctx, []*rocketmq.Message{message, message, message})
		requireAccessDenied(t, err)
		_, err = l.start(c.name("foreign-group"), topic)
		requireAccessDenied(t, err)
		_, err = l.start(group, foreign)
		requireAccessDenied(t, err)
	}, secured, onlyReal)
}
