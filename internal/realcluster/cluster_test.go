//go:build real

package realcluster_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rocketmq/rocketmq/internal/realcluster"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestCluster(t *testing.T) {
	for _, version := range []realcluster.Version{realcluster.V4, realcluster.V5} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			cluster, err := realcluster.Start(t.Context(), realcluster.Config{Version: version, Brokers: 1})
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, cluster.Close()) })
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			defer cancel()
			peer, err := cluster.Peer(ctx)
			require.NoError(t, err)

			out, err := cluster.Admin(ctx, "updateTopic", "-c", realcluster.ClusterName, "-t", "orders", "-r", "2", "-w", "2")
			require.NoError(t, err)
			require.Contains(t, out, cluster.Brokers()[0].Addr())

			t.Run("messages outlast a broker restart", func(t *testing.T) { testRestart(ctx, t, cluster, peer) })
			t.Run("request and reply", func(t *testing.T) { testRequest(ctx, t, peer) })
			t.Run("offline allocation", func(t *testing.T) { testAllocate(ctx, t, peer) })
			t.Run("failures are errors", func(t *testing.T) {
				_, err := cluster.Admin(ctx, "topicRoute", "-t", "absent")
				require.ErrorContains(t, err, "No topic route info")
				_, err = peer.Send(ctx, realcluster.Message{Topic: "orders"})
				var thrown *realcluster.JavaError
				require.ErrorAs(t, err, &thrown)
				assert.Contains(t, thrown.Exception, "body")
			})
		})
	}
}

func testRestart(ctx context.Context, t *testing.T, cluster *realcluster.Cluster, peer *realcluster.Peer) {
	const codecBits = 0x700
	wantFlags := []int32{0, 0x300, 0x100, 0x200}
	var messages []realcluster.Message
	for _, codec := range []realcluster.Codec{"", realcluster.Zlib, realcluster.LZ4, realcluster.Zstd} {
		messages = append(messages, realcluster.Message{
			Topic: "orders", Tag: "已付", Keys: []string{"k1", "键"}, Properties: map[string]string{"城市": "杭州 \"🚀\"\n"},
			Flag: 7, Body: []byte("订单\x00\xff" + codec), Codec: codec, ShardingKey: "a",
		})
	}
	sent, err := peer.Send(ctx, messages...)
	require.NoError(t, err)

	broker := cluster.Brokers()[0]
	broker.Kill()
	require.NoError(t, broker.Restart(ctx))

	consumer, err := peer.Consume(ctx, realcluster.ConsumerConfig{
		Group: "billing", Topic: "orders", Tags: "已付", Orderly: true, FromFirst: true, InstanceName: "one",
	})
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1@one", consumer.ClientID())
	received, err := consumer.Wait(ctx, len(messages))
	require.NoError(t, err)
	for i, want := range messages {
		got := received[i]
		assert.Equal(t, realcluster.Sent{ID: got.ID, Status: "SEND_OK", Broker: "broker-a", QueueID: 1, Offset: int64(i)}, sent[i])
		assert.Equal(t, want.Body, got.Body)
		assert.Equal(t, want.Keys, got.Keys)
		assert.Equal(t, want.Flag, got.Flag)
		assert.Subset(t, got.Properties, want.Properties)
		assert.Equal(t, wantFlags[i], got.SysFlag&codecBits)
	}
	queues, err := consumer.Queues(ctx)
	require.NoError(t, err)
	assert.Contains(t, queues, realcluster.Queue{Topic: "orders", Broker: "broker-a", ID: 1})
	require.NoError(t, consumer.Stop(ctx))
}

func testRequest(ctx context.Context, t *testing.T, peer *realcluster.Peer) {
	replier, err := peer.Consume(ctx, realcluster.ConsumerConfig{
		Group: "replier", Topic: "orders", Tags: "ask", FromFirst: true, ReplyPrefix: "re: ",
	})
	require.NoError(t, err)
	reply, err := peer.Request(ctx, realcluster.Message{Topic: "orders", Tag: "ask", Body: []byte("你好")}, time.Minute)
	require.NoError(t, err)
	assert.Equal(t, "re: 你好", string(reply.Body))
	require.NoError(t, replier.Stop(ctx))
}

func testAllocate(ctx context.Context, t *testing.T, peer *realcluster.Peer) {
	q := []realcluster.Queue{
		{Topic: "t", Broker: "east@a", ID: 0}, {Topic: "t", Broker: "east@a", ID: 1},
		{Topic: "t", Broker: "west@b", ID: 0}, {Topic: "t", Broker: "west@b", ID: 1},
	}
	for _, c := range []struct {
		allocation realcluster.Allocation
		x, y       []realcluster.Queue
	}{
		{realcluster.Allocation{}, q[:2], q[2:]},
		{realcluster.Allocation{Strategy: realcluster.ByCircle}, []realcluster.Queue{q[0], q[2]}, []realcluster.Queue{q[1], q[3]}},
		{realcluster.Allocation{Strategy: realcluster.MachineRoom, Rooms: []string{"west"}}, q[2:3], q[3:]},
		{realcluster.Allocation{Nearby: map[string]string{"east": "1", "west": "2", "x": "2", "y": "1"}}, q[2:], q[:2]},
	} {
		shares, err := peer.Allocate(ctx, c.allocation, q, []string{"y", "x"})
		require.NoError(t, err)
		assert.Equal(t, map[string][]realcluster.Queue{"x": c.x, "y": c.y}, shares, "%+v", c.allocation)
	}
	shares, err := peer.Allocate(ctx, realcluster.Allocation{Strategy: realcluster.ConsistentHash}, q, []string{"y", "x"})
	require.NoError(t, err)
	assert.ElementsMatch(t, q, append(shares["x"], shares["y"]...))
}
