package protocol_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq/internal/protocol"
)

func TestStaticRouteListsLogicalQueuesAndTheirLatestHosts(t *testing.T) {
	route, err := protocol.ParseRoute("t", []byte(`{"brokerDatas":[],"queueDatas":[{"brokerName":"a","readQueueNums":9,"perm":6}],
		"topicQueueMappingByBroker":{
			"a":{"scope":"__global__","totalQueues":3,"epoch":2,"currIdMap":{1:4}},
			"b":{"scope":"__global__","totalQueues":3,"epoch":1,"currIdMap":{0:0,1:1}}}}`))
	require.NoError(t, err)
	hosts := make(map[string]string)
	for _, q := range route.Readable {
		hosts[q.String()] = route.Host(q)
	}
	assert.Equal(t, map[string]string{"t@__syslo__global__#0": "b", "t@__syslo__global__#1": "a", "t@__syslo__global__#2": ""}, hosts)
	assert.Equal(t, route.Readable, route.Writable)

	_, err = protocol.ParseRoute("t", []byte(`{"topicQueueMappingByBroker":{"a":{"totalQueues":2000000000}}}`))
	require.Error(t, err)
}
