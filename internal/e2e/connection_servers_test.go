package e2e

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

func TestConnectionByHostNamePastASilentNameServer(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		silent, err := net.Listen("tcp", "127.0.0.1:0") // the kernel accepts, and nobody reads
		require.NoError(t, err)
		defer func() { assert.NoError(t, silent.Close()) }()
		list := silent.Addr().String() + " ; " + strings.Replace(c.nameServers[0], "127.0.0.1", "localhost", 1) + ";"
		c.newLink(client.WithNameServers(list)).exchange(c.name("group"), c.newTopic(1))
	})
}

func TestConnectionThroughAnEndpoint(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, strings.Join(c.nameServers, ";")+"\n")
		}))
		defer endpoint.Close()
		c.newLink(client.WithNameServerEndpoint(endpoint.URL+"/rocketmq/nsaddr", nil)).exchange(c.name("group"), c.newTopic(1))
	}, secured)
}

func TestConnectionOutlivesItsServers(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, afterKill := c.newTopic(1), c.newTopic(1)
		// The resolver knows only the first name server, until that one dies.
		moved := make(chan struct{})
		l := c.newLink(client.WithResolver(client.ResolverFunc(func(context.Context) ([]string, error) {
			select {
			case <-moved:
				return c.nameServers[1:], nil
			default:
				return c.nameServers[:1], nil
			}
		})))
		reader := l.consume(c.name("group"), topic)
		pass := func(body string) {
			_, err := l.send(topic, body)
			require.NoError(t, err)
			for string(reader.next().Body) != body { // a killed broker forgets its last commits
			}
		}
		healthy := func() bool { return l.client.Check(c.ctx) == nil }
		pass("at first")

		c.nameServer(0).Kill()
		require.Error(t, l.client.Check(c.ctx))
		pass("without a name server")
		close(moved)
		c.await("the second name server to be found", healthy)
		l.exchange(c.name("group"), afterKill)

		c.broker(0).Kill()
		require.ErrorIs(t, l.client.Check(c.ctx), rocketmq.ErrNoBroker)
		c.restart(c.nameServer(0))
		c.restart(c.broker(0))
		c.await("the broker to be back", healthy)
		pass("after the broker's restart")
	}, secured, privateWith(func(config *realcluster.Config) { config.Brokers, config.NameServers = 1, 2 }))
}
