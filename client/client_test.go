package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/wiretest"
	"github.com/rocketmq/rocketmq/remoting"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// cluster is the name server ns:1 and the broker a:1.
type cluster struct {
	*wiretest.Network
	t          *testing.T
	ns, broker *wiretest.Server
	troubles   chan error
}

func newCluster(t *testing.T) cluster {
	network := wiretest.NewNetwork(t)
	return cluster{network, t, network.Listen("ns:1", wiretest.Routes(t, "a:1")), network.Listen("a:1", wiretest.Accept), make(chan error, 1000)}
}

func (k cluster) client(options ...client.Option) *client.Client {
	c, err := client.New(append([]client.Option{
		client.WithNameServers("ns:1"), client.WithDialer(k.Dial), client.WithLogger(slog.New(slog.DiscardHandler)),
		client.WithErrorHook(func(err error) { k.troubles <- err }),
	}, options...)...)
	require.NoError(k.t, err)
	k.t.Cleanup(c.Close)
	return c
}

func inside(t *testing.T, c *client.Client) *instance.Instance {
	i, err := instance.Of((*instance.Handle)(c))
	require.NoError(t, err)
	return i
}

func TestBadOptionsNameThemselves(t *testing.T) {
	for _, c := range []struct {
		option client.Option
		what   string
	}{
		{nil, "option"},
		{client.WithLogger((*slog.Logger)(nil)), "WithLogger"},
		{client.WithLogger((*logrus.Logger)(nil)), "WithLogger"},
		{client.WithErrorHook(nil), "WithErrorHook"},
		{client.WithDialer(nil), "WithDialer"},
		{client.WithTLS(nil), "WithTLS"},
		{client.WithResolver(nil), "WithResolver"},
		{client.WithResolver(client.ResolverFunc(nil)), "WithResolver"},
		{client.WithNameServerEndpoint("localhost:8080/nsaddr", nil), "WithNameServerEndpoint"},
		{client.WithCredentialsProvider(nil), "WithCredentialsProvider"},
		{client.WithCredentials("key", "\n"), "credentials"},
		{client.WithCredentials("k\xffy", "secret"), "credentials"},
		{client.WithNamespace(" "), "namespace"},
		{client.WithNamespace("a%b"), "namespace"},
		{client.WithNamespaceV2("a b"), "namespace"},
		{client.WithInstanceName("a@b"), "WithInstanceName"},
		{client.WithRequestTimeout(3), "WithRequestTimeout"},
		{client.WithRouteInterval(0), "WithRouteInterval"},
		{client.WithHeartbeatInterval(2 * time.Minute), "WithHeartbeatInterval"},
		{client.WithPersistInterval(-time.Second), "WithPersistInterval"},
		{client.WithRebalanceInterval(2 * time.Hour), "WithRebalanceInterval"},
	} {
		_, err := client.New(client.WithNameServers("localhost:9876"), c.option)
		var invalid *rocketmq.InvalidError
		require.ErrorAs(t, err, &invalid, c.what)
		assert.Equal(t, c.what, invalid.What)
	}
}

func TestIDsAreUnique(t *testing.T) {
	k, seen := newCluster(t), make(map[string]bool)
	for range 100 {
		id := k.client(client.WithInstanceName(" billing ")).ID()
		require.Regexp(t, `^[\d.]+@billing#\w{12}$`, id)
		seen[id] = true
	}
	assert.Len(t, seen, 100)
	assert.Empty(t, k.ns.Conns(), "New does no I/O")
}

func TestLoggers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newCluster(t)
		work := func(option client.Option) *client.Client {
			c := k.client(option)
			_, err := inside(t, c).Route(t.Context(), "t") // logs at debug level
			require.NoError(t, err)
			inside(t, c).Report(errors.New("100% \"broken\"\n"))
			c.Close()
			return c
		}
		logger, hook := test.NewNullLogger()
		c := work(client.WithLogger(logger))
		work(client.WithLogger(logger.WithField("app", "shop")))
		require.Len(t, hook.Entries, 2)
		assert.Equal(t, logrus.WarnLevel, hook.Entries[0].Level)
		assert.Equal(t, c.ID(), hook.Entries[0].Data["client"])
		assert.Equal(t, "shop", hook.Entries[1].Data["app"])

		var out bytes.Buffer
		work(client.WithLogger(slog.New(slog.NewTextHandler(&out, nil))))
		assert.Contains(t, out.String(), "level=WARN")
		assert.Contains(t, out.String(), `error="100% \"broken\"\n"`)
		assert.NotContains(t, out.String(), "DEBUG")
		work(client.WithLogger(slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug}))))
		assert.Contains(t, out.String(), "level=DEBUG")
	})
}

func TestErrorHookIsSparedRepeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newCluster(t)
		i, trouble := inside(t, k.client()), errors.New("trouble")
		for range 15 {
			i.Report(trouble)
			time.Sleep(time.Second)
		}
		require.Len(t, k.troubles, 2)
		assert.ErrorIs(t, <-k.troubles, trouble)
	})
}

func TestErrorHookThatPanicsOrBlocksHarmsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, release := 0, make(chan struct{})
		c := newCluster(t).client(client.WithErrorHook(func(error) {
			if calls++; calls == 1 {
				panic("hook")
			}
			<-release
		}))
		for n := range 5000 {
			inside(t, c).Report(fmt.Errorf("trouble %d", n))
		}
		require.NoError(t, c.Check(t.Context()))
		close(release)
		c.Close()
		assert.InDelta(t, 1025, calls, 1)
	})
}

func TestCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newCluster(t)
		c, start := k.client(), time.Now()
		k.Listen("frozen:1", wiretest.Ignore)
		k.ns.Handle(wiretest.Routes(t, "a:1", "down:1", "frozen:1"))
		require.NoError(t, c.Check(t.Context()), "one master is enough")
		assert.Zero(t, time.Since(start))

		k.broker.Handle(wiretest.Refuse(rocketmq.CodeNoPermission, "unknown user"))
		require.ErrorIs(t, c.Check(t.Context()), rocketmq.ErrAccessDenied)
		k.broker.Handle(wiretest.Ignore)
		require.ErrorIs(t, c.Check(t.Context()), rocketmq.ErrNoBroker)
		k.ns.Handle(wiretest.Routes(t))
		require.ErrorIs(t, c.Check(t.Context()), rocketmq.ErrNoBroker)
		k.ns.Handle(func(request *remoting.Command) *remoting.Command {
			if request.Code == protocol.ReqClusterInfo {
				return remoting.NewResponse(rocketmq.CodeUnsupported, "")
			}
			return &remoting.Command{}
		})
		require.NoError(t, c.Check(t.Context()), "a proxy lists no brokers")
		assert.Contains(t, string(k.ns.Requests(protocol.ReqHeartbeat)[0].Body), "groupName", "5.5 denies a heartbeat without a group")
		k.ns.Handle(wiretest.Ignore)
		require.ErrorIs(t, c.Check(t.Context()), context.DeadlineExceeded)

		c.Close()
		c.Close()
		require.ErrorIs(t, c.Check(t.Context()), rocketmq.ErrClosed)
		assert.ErrorIs(t, new(client.Client).Check(t.Context()), rocketmq.ErrInvalid)
	})
}
