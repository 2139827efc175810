package e2e

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

const (
	// requestTimeout leaves room for JVMs that share two cores.
	requestTimeout = 20 * time.Second
	// waitLimit is how long a condition may take to come true.
	waitLimit = time.Minute
)

// cluster is one scenario's view of its servers. Its methods fail the test on
// an error, so call them from the scenario's own goroutine.
type cluster struct {
	servers
	t *testing.T
	// ctx ends with the scenario, or after scenarioLimit.
	ctx context.Context
	// admin and inst belong to a client of the harness, which bypasses the proxy.
	admin *admin.Admin
	inst  *instance.Instance

	mu       sync.Mutex
	troubles []error
}

func newCluster(t *testing.T, s servers) *cluster {
	ctx, cancel := context.WithTimeout(t.Context(), scenarioLimit)
	t.Cleanup(cancel)
	c := &cluster{servers: s, t: t, ctx: ctx}
	own := c.newDirectClient(client.WithErrorHook(func(error) {}))
	c.admin = admin.New(own)
	c.inst, _ = instance.Of((*instance.Handle)(own))
	return c
}

// is5 reports whether the cluster is, or imitates, RocketMQ 5.
func (c *cluster) is5() bool { return c.needs.Version == realcluster.V5 }

// newClient returns a client that logs to the test, adds to backgroundErrors
// and is closed at the end. Options override these.
func (c *cluster) newClient(options ...client.Option) *client.Client {
	c.t.Helper()
	if c.needs.Proxy {
		options = slices.Insert(slices.Clone(options), 0, client.WithNameServers(c.real.Proxy().Addr()))
	}
	return c.newDirectClient(options...)
}

// newDirectClient is newClient without the proxy.
func (c *cluster) newDirectClient(options ...client.Option) *client.Client {
	c.t.Helper()
	log := logrus.New()
	log.SetOutput(c.t.Output())
	defaults := []client.Option{
		client.WithNameServers(c.nameServers...),
		client.WithLogger(log),
		client.WithRequestTimeout(requestTimeout),
		client.WithErrorHook(func(err error) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.troubles = append(c.troubles, err)
		}),
	}
	if c.needs.ACL {
		defaults = append(defaults, client.WithCredentials(realcluster.AccessKey, realcluster.SecretKey))
	}
	if c.tls != nil {
		defaults = append(defaults, client.WithTLS(c.tls))
	}
	made, err := client.New(append(defaults, options...)...)
	require.NoError(c.t, err)
	c.t.Cleanup(made.Close)
	return made
}

// backgroundErrors returns what the scenario's clients have passed to their error hook.
func (c *cluster) backgroundErrors() []error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.troubles)
}

// name returns a name for a topic or group that no other scenario or run has.
func (c *cluster) name(prefix string) string { return prefix + "-" + rand.Text()[:10] }

// newTopic creates a topic with that many queues on each broker, and returns its name.
func (c *cluster) newTopic(queues int, options ...admin.TopicOption) string {
	c.t.Helper()
	topic := c.name("topic")
	require.NoError(c.t, c.admin.CreateTopic(c.ctx, topic, append([]admin.TopicOption{admin.WithQueues(queues)}, options...)...))
	return topic
}

// queues returns a topic's readable queues, in order.
func (c *cluster) queues(topic string) []rocketmq.Queue {
	c.t.Helper()
	route, err := c.inst.RefreshRoute(c.ctx, topic)
	require.NoError(c.t, err)
	return slices.Clone(route.Readable)
}

// maxOffsets returns the offset that each queue's next message will get. A real
// broker counts a message a moment after it has confirmed it.
func (c *cluster) maxOffsets(topic string) map[rocketmq.Queue]int64 {
	c.t.Helper()
	offsets := make(map[rocketmq.Queue]int64)
	for _, q := range c.queues(topic) {
		var err error
		offsets[q], err = c.inst.MaxOffset(c.ctx, q)
		require.NoError(c.t, err)
	}
	return offsets
}

// committed returns a group's committed offsets, with 0 where there is none,
// since 4.9 cannot tell the two apart.
func (c *cluster) committed(group, topic string) map[rocketmq.Queue]int64 {
	c.t.Helper()
	offsets := make(map[rocketmq.Queue]int64)
	for _, q := range c.queues(topic) {
		answer, err := c.inst.CallReadable(c.ctx, q, protocol.QueryOffsetRequest(group, q))
		if offsets[q] = 0; instance.HasCode(err, rocketmq.CodeQueryNotFound) {
			continue
		}
		require.NoError(c.t, err)
		offsets[q], err = protocol.ParseOffset(answer)
		require.NoError(c.t, err)
	}
	return offsets
}

// awaitDrained waits until the group has committed the end of every queue.
func (c *cluster) awaitDrained(group, topic string) {
	c.t.Helper()
	c.eventually(func(t *assert.CollectT) { assert.Equal(t, c.maxOffsets(topic), c.committed(group, topic)) })
}

// await waits until done reports true. what names the condition.
func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(waitLimit); !done(); {
		require.True(c.t, instance.Sleep(c.ctx, 25*time.Millisecond) && time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// eventually waits until check's assertions hold, and otherwise shows their last failure.
func (c *cluster) eventually(check func(t *assert.CollectT)) {
	c.t.Helper()
	require.EventuallyWithT(c.t, check, waitLimit, 25*time.Millisecond)
}

// mqadmin runs RocketMQ's own tool and returns what it printed. Each call starts a JVM.
func (c *cluster) mqadmin(args ...string) string {
	c.t.Helper()
	require.NotNil(c.t, c.real, "mqadmin needs a real cluster")
	output, err := c.real.Admin(c.ctx, args...)
	require.NoError(c.t, err)
	return output
}

// peer returns the Java client, which bypasses the proxy. Stop the consumers that it starts.
func (c *cluster) peer() *realcluster.Peer {
	c.t.Helper()
	require.NotNil(c.t, c.real, "the Java peer needs a real cluster")
	peer, err := c.real.Peer(c.ctx)
	require.NoError(c.t, err)
	return peer
}

// broker returns a master of a private cluster: 0 is broker-a.
func (c *cluster) broker(i int) server {
	c.t.Helper()
	if c.requirePrivate(); c.real != nil {
		return c.real.Brokers()[i]
	}
	return embeddedServer{c.embedded.Brokers()[i].Server}
}

// nameServer returns a name server of a private cluster.
func (c *cluster) nameServer(i int) server {
	c.t.Helper()
	if c.requirePrivate(); c.real != nil {
		return c.real.NameServerProcesses()[i]
	}
	return embeddedServer{c.embedded.NameServer(i)}
}

// restart returns when the server answers the harness again. Until then the
// harness may not have noticed that its old connection has ended.
func (c *cluster) restart(s server) {
	c.t.Helper()
	require.NoError(c.t, s.Restart(c.ctx))
	c.await(s.Name()+" to answer", func() bool {
		answer, _ := c.inst.Call(c.ctx, s.Addr(), protocol.ClusterInfoRequest())
		return answer != nil
	})
}

func (c *cluster) requirePrivate() {
	c.t.Helper()
	require.True(c.t, c.needs.private, "only a scenario that asks for a private cluster may touch its servers")
}
