package protocol_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

func eachVersion(t *testing.T, test func(t *testing.T, frame func(name string) *remoting.Command)) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			test(t, func(name string) *remoting.Command { return recorded(t, version, name) })
		})
	}
}

func TestRecordedHeaders(t *testing.T) {
	old, current := recorded(t, "4.9.7", "send"), recorded(t, "5.5.1", "send")
	assert.Equal(t, []remoting.Encoding{remoting.Binary, remoting.JSON}, []remoting.Encoding{old.Encoding, current.Encoding})
	assert.Equal(t, []int32{407, 515}, []int32{old.Version, current.Version})
	eachVersion(t, func(t *testing.T, frame func(string) *remoting.Command) {
		require.NoError(t, frame("heartbeat").Err("broker"))
		require.ErrorIs(t, frame("unsupported").Err("broker"), rocketmq.ErrUnsupported)
		require.ErrorIs(t, frame("route-missing").Err("name server"), rocketmq.ErrTopicNotFound)
		assert.Contains(t, frame("route-missing").Remark, "absent\nSee")
		offset, err := protocol.ParseOffset(frame("max-offset"))
		require.NoError(t, err)
		assert.EqualValues(t, 4, offset)

		changed := frame("push-members-changed")
		assert.True(t, changed.IsOneway() && !changed.IsResponse())
		assert.Equal(t, framesGroup, changed.Fields.Get("consumerGroup"))
	})
}

func TestRecordedRoutes(t *testing.T) {
	eachVersion(t, func(t *testing.T, frame func(string) *remoting.Command) {
		route, err := protocol.ParseRoute("orders", frame("route").Body)
		require.NoError(t, err)
		assert.Equal(t, []rocketmq.Queue{framesQueue}, route.Writable)
		assert.Equal(t, []rocketmq.Queue{framesQueue, {Topic: "orders", Broker: "broker-a", ID: 1}}, route.Readable)
		assert.Regexp(t, `^127\.0\.0\.1:\d+$`, route.Master("broker-a"))

		require.Contains(t, string(frame("route-bare-keys").Body), "{0:")
		bare, err := protocol.ParseRoute("orders", frame("route-bare-keys").Body)
		require.NoError(t, err)
		assert.Equal(t, route, bare)

		cluster, err := protocol.Unmarshal[protocol.ClusterInfo](frame("cluster-info").Body)
		require.NoError(t, err)
		assert.Equal(t, protocol.ClusterInfo{
			Brokers:  map[string]protocol.BrokerData{"broker-a": route.Brokers[0]},
			Clusters: map[string][]string{"DefaultCluster": {"broker-a"}},
		}, cluster)
	})
}

func TestRecordedPulls(t *testing.T) {
	eachVersion(t, func(t *testing.T, frame func(string) *remoting.Command) {
		for name, status := range map[string]rocketmq.Code{
			"pull": rocketmq.CodeSuccess, "pull-nothing-new": rocketmq.CodePullNothingNew, "pull-offset-moved": rocketmq.CodePullOffsetMoved,
		} {
			answer, err := protocol.ParsePull(frame(name), "broker")
			require.NoError(t, err)
			answer.Body = nil
			assert.Equal(t, protocol.PullAnswer{Status: status, Next: 4, Max: 4}, answer)
		}
		_, err := protocol.ParsePull(frame("heartbeat"), "broker")
		require.ErrorContains(t, err, "nextBeginOffset")

		stored, err := protocol.AppendStored(nil, frame("pull").Body)
		require.NoError(t, err)
		records, err := protocol.DecodeRecords(frame("pull").Body, "broker-a", "")
		require.NoError(t, err)
		require.Len(t, records, 4)
		for n, codec := range codecs {
			r := records[n]
			assert.Equal(t, codec, stored[n].Codec())
			assert.Equal(t, framesBody, r.Body)
			assert.Equal(t, framesQueue, r.Queue)
			assert.EqualValues(t, n, r.Offset)
			assert.Equal(t, framesTag, r.Tag)
			assert.Equal(t, []string{"k1", "键"}, r.Keys())
			assert.Equal(t, framesCity, r.Property("城市"))
			assert.EqualValues(t, 7, r.Flag)
			assert.Equal(t, r.Property(protocol.PropUniqueKey), r.ID)
			assert.True(t, r.BornHost.Addr().IsLoopback())
			assert.False(t, r.StoredAt.Before(r.BornAt))
		}
		assert.Equal(t, "你好", string(records[3].Body))
		assert.NotEmpty(t, records[3].ID)
		assert.Equal(t, frame("send").Fields.Get("msgId"), records[3].OffsetID())
	})
}

func TestRecordedGroupBodies(t *testing.T) {
	type table struct {
		Offsets protocol.QueueMap[json.RawMessage] `json:"offsetTable"`
	}
	eachVersion(t, func(t *testing.T, frame func(string) *remoting.Command) {
		members, err := protocol.ParseMembers(frame("members").Body)
		require.NoError(t, err)
		assert.Equal(t, []string{framesID}, members)

		locked, err := protocol.Unmarshal[protocol.Locked](frame("lock").Body)
		require.NoError(t, err)
		assert.Equal(t, []protocol.MessageQueue{protocol.MessageQueue(framesQueue)}, locked.Queues)

		stats, err := protocol.Unmarshal[table](frame("consume-stats").Body)
		require.NoError(t, err)
		assert.Len(t, stats.Offsets, 2)
		assert.Contains(t, string(stats.Offsets[framesQueue]), `"brokerOffset":4,"consumerOffset":3`)

		reset, err := protocol.Unmarshal[table](frame("push-reset-offsets").Body)
		require.NoError(t, err)
		assert.Equal(t, protocol.QueueMap[json.RawMessage]{framesQueue: []byte("0")}, reset.Offsets)
	})
}
