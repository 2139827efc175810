package instance

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/wiretest"
	"github.com/rocketmq/rocketmq/remoting"
)

var noSuchTopic = wiretest.Refuse(rocketmq.CodeTopicNotFound, "no route")

func mustRoute(t *testing.T, i *Instance, topic string) *protocol.Route {
	t.Helper()
	route, err := i.Route(t.Context(), topic)
	require.NoError(t, err)
	return route
}

func TestSilentNameServerIsPaidForOnce(t *testing.T) {
	for _, deadline := range []time.Duration{time.Minute, 90 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			network := wiretest.NewNetwork(t)
			silent := network.Listen("silent:1", wiretest.Ignore)
			network.Listen("ns:1", wiretest.Routes(t, "a:1"))
			i := start(t, network, "down:1", "silent:1", "ns:1")
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			defer cancel()
			assert.LessOrEqual(t, elapsed(func() {
				_, err := i.Route(ctx, "first")
				require.NoError(t, err)
			}), hedgeDelay)

			time.Sleep(3 * interval)
			assert.Zero(t, elapsed(func() { mustRoute(t, i, "second") }))
			assert.Len(t, silent.Requests(protocol.ReqRoute), 1)
		})
	}
}

func TestNameServersThatDisagree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := wiretest.NewNetwork(t)
		first, second := network.Listen("ns:1", noSuchTopic), network.Listen("ns:2", wiretest.Routes(t, "a:1"))
		i := start(t, network, "ns:1", "ns:2")
		mustRoute(t, i, "known to the second")

		second.Handle(wiretest.Ignore)
		var err error
		assert.Less(t, elapsed(func() { _, err = i.Route(t.Context(), "missing") }), time.Second)
		require.ErrorIs(t, err, rocketmq.ErrTopicNotFound)

		first.Handle(wiretest.Ignore)
		_, err = i.Route(t.Context(), "missing")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotErrorIs(t, err, rocketmq.ErrTopicNotFound, "silence says nothing about a topic")
		assert.ErrorContains(t, err, "ns:2")
	})
}

func TestConcurrentLookupsShareFetches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, routes := wiretest.NewNetwork(t), wiretest.Routes(t, "a:1")
		ns := network.Listen("ns:1", func(request *remoting.Command) *remoting.Command {
			Sleep(t.Context(), 100*time.Millisecond)
			return routes(request)
		})
		i := start(t, network, "ns:1")
		var callers sync.WaitGroup
		callers.Go(func() {
			impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			_, err := i.Route(impatient, "t")
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		})
		synctest.Wait()
		for range 64 {
			callers.Go(func() {
				_, err := i.Route(t.Context(), "t")
				assert.NoError(t, err)
			})
		}
		callers.Wait()
		assert.Len(t, ns.Requests(protocol.ReqRoute), 2)
	})
}

func TestRouteRefresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := wiretest.NewNetwork(t)
		ns := network.Listen("ns:1", wiretest.Routes(t, "a:1"))
		i := start(t, network, "ns:1")
		first := mustRoute(t, i, "t")
		time.Sleep(interval + time.Second)
		assert.Len(t, ns.Requests(protocol.ReqRoute), 2)
		assert.Same(t, first, i.CachedRoute("t"), "nothing changed")

		after := func(d time.Duration, handler wiretest.Handler) []protocol.BrokerData {
			ns.Handle(handler)
			time.Sleep(d)
			return i.CachedRoute("t").Brokers
		}
		assert.Len(t, after(interval, wiretest.Routes(t, "a:1", "b:1")), 2, "on the timer")
		assert.Len(t, after(2*interval, wiretest.Ignore), 2, "a route outlives the name server")
		after(interval, wiretest.Routes(t, "a:1", "b:1"))

		ns.Handle(wiretest.Routes(t, "a:1"))
		i.RouteIsStale("t")
		assert.Len(t, after(time.Second, wiretest.Routes(t, "a:1")), 1, "at once when stale")
		assert.Equal(t, "b:1", i.Broker("b:1").Addr(protocol.MasterID))
		assert.Len(t, after(time.Second, wiretest.Routes(t, "a:1", "b:1")), 2, "a lost broker is watched for")

		time.Sleep(2 * idleRefreshes * interval)
		assert.Nil(t, i.CachedRoute("t"), "an unused route is forgotten")
	})
}

func TestStaleRouteDoesNotFloodTheNameServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := wiretest.NewNetwork(t)
		ns := network.Listen("ns:1", wiretest.Routes(t, "down:1"))
		i := start(t, network, "ns:1")
		for range 3000 {
			_, err := i.MaxOffset(t.Context(), rocketmq.Queue{Topic: "t", Broker: "down:1"})
			require.ErrorIs(t, err, remoting.ErrNotSent)
			time.Sleep(time.Millisecond)
		}
		assert.InDelta(t, 11, len(ns.Requests(protocol.ReqRoute)), 2)
	})
}

func TestMinOffsetNeedsOnlyTheRightToSubscribe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := wiretest.NewNetwork(t)
		network.Listen("ns:1", wiretest.Routes(t, "a:1"))
		network.Listen("a:1", func(request *remoting.Command) *remoting.Command {
			if request.Code != protocol.ReqSearchOffset || request.Fields.Get("timestamp") != "0" {
				return remoting.NewResponse(rocketmq.CodeNoPermission, "no matched policies")
			}
			answer := &remoting.Command{}
			answer.Fields.AddInt("offset", 40)
			return answer
		})
		offset, err := start(t, network, "ns:1").MinOffset(t.Context(), rocketmq.Queue{Topic: "t", Broker: "a:1"})
		require.NoError(t, err)
		assert.EqualValues(t, 40, offset)
	})
}
