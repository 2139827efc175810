package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/realcluster"
	"github.com/rocketmq/rocketmq/remoting"
)

func TestSecuredClusterIsVerified(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1)
		misnamed := c.tls.Clone()
		misnamed.ServerName = "another.test"
		require.ErrorAs(t, c.newClient(client.WithTLS(misnamed)).Check(c.ctx), new(x509.HostnameError))

		untrusting := c.newLink(client.WithTLS(&tls.Config{}))
		_, err := untrusting.send(topic, "never sent")
		require.ErrorAs(t, err, new(x509.UnknownAuthorityError))
		_, err = untrusting.start(c.name("group"), topic)
		require.ErrorAs(t, err, new(x509.UnknownAuthorityError))

		plain, err := client.New(client.WithNameServers(c.nameServers...), client.WithRequestTimeout(requestTimeout))
		require.NoError(t, err)
		defer plain.Close()
		assert.ErrorIs(t, plain.Check(c.ctx), remoting.ErrConnLost)
	}, secured)
}

func TestMutualTLS(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		c.newLink().exchange(c.name("group"), c.newTopic(1))
		anonymous := c.tls.Clone()
		anonymous.Certificates = nil
		assert.Error(t, c.newClient(client.WithTLS(anonymous)).Check(c.ctx))
	}, onlyReal, privateWith(func(config *realcluster.Config) { config.Brokers, config.MutualTLS = 1, true }))
}
