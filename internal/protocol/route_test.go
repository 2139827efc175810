package protocol_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Broker c has lost its master, d is read-only and e write-only.
func sampleRoute() protocol.RouteData {
	var data protocol.RouteData
	for name, perm := range map[string]int{"a": 6, "b": 7, "c": 6, "d": 4, "e": 2} {
		addrs := map[int64]string{0: name + ":0", 1: name + ":1", 2: name + ":2"}
		if name == "c" {
			delete(addrs, 0)
		}
		data.Brokers = append(data.Brokers, protocol.BrokerData{Name: name, Addrs: addrs})
		data.Queues = append(data.Queues, protocol.QueueData{Broker: name, ReadQueues: 1, WriteQueues: 2, Perm: perm})
	}
	return data
}

func parseRouteData(t require.TestingT, data protocol.RouteData) (*protocol.Route, error) {
	body, err := json.Marshal(data)
	require.NoError(t, err)
	return protocol.ParseRoute("t", body)
}

func TestRouteIsTheSameInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := sampleRoute()
		data.Brokers, data.Queues = rapid.Permutation(data.Brokers).Draw(t, "brokers"), rapid.Permutation(data.Queues).Draw(t, "queues")
		route, err := parseRouteData(t, data)
		require.NoError(t, err)
		require.Equal(t, "[t@a#0 t@b#0 t@c#0 t@d#0]", fmt.Sprint(route.Readable))
		require.Equal(t, "[t@a#0 t@a#1 t@b#0 t@b#1 t@e#0 t@e#1]", fmt.Sprint(route.Writable))
	})
}

func TestBrokerAddresses(t *testing.T) {
	route, err := parseRouteData(t, sampleRoute())
	require.NoError(t, err)
	assert.Equal(t, "a:2", route.Broker("a").Addr(2))
	assert.Equal(t, "a:0", route.Broker("a").Addr(9))
	assert.Equal(t, "c:1", route.Broker("c").Addr(protocol.MasterID))
	assert.Empty(t, route.Master("c"))
	assert.Empty(t, route.Broker("absent").Addr(protocol.MasterID))
}

func TestOrderConfigurationReplacesTheSendQueues(t *testing.T) {
	for conf, want := range map[string]string{
		"b:1;a:2":        "[t@b#0 t@a#0 t@a#1]",
		" b : 1 ; c:1; ": "[t@b#0 t@c#0]",
		" ":              "[t@a#0 t@a#1 t@b#0 t@b#1 t@e#0 t@e#1]",
	} {
		data := sampleRoute()
		data.OrderConf = conf
		route, err := parseRouteData(t, data)
		require.NoError(t, err, conf)
		assert.Equal(t, want, fmt.Sprint(route.Writable), conf)
	}
	_, err := parseRouteData(t, protocol.RouteData{OrderConf: "a"})
	assert.ErrorContains(t, err, "order configuration")
}

func TestQueueCountsSizeNoAllocationUnchecked(t *testing.T) {
	for _, data := range []protocol.RouteData{
		{Queues: []protocol.QueueData{{Perm: 6, ReadQueues: protocol.MaxRouteQueues + 1}}},
		{OrderConf: "a:2147483647"},
	} {
		var err error
		assert.Less(t, allocated(func() { _, err = parseRouteData(t, data) }), 1<<20)
		assert.ErrorContains(t, err, "more than 1048576 queues")
	}
}

func FuzzParseRoute(f *testing.F) {
	f.Add(recorded(f, "4.9.7", "route-bare-keys").Body)
	f.Add([]byte(`{"orderTopicConf":"a:2;b:-1"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		route, err := protocol.ParseRoute("t", body)
		if err != nil {
			return
		}
		require.LessOrEqual(t, max(len(route.Readable), len(route.Writable)), protocol.MaxRouteQueues)
		for _, broker := range route.Brokers {
			require.Equal(t, broker.Name, route.Broker(broker.Name).Name)
			broker.Addr(1)
		}
	})
}
