package consumer

import (
	"context"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/broker"
)

// The count is the whole process's, so it includes the embedded broker's share.
func TestAllocationsPerMessage(t *testing.T) {
	const messages = 50_000
	cluster := broker.Start(t, broker.Config{Brokers: 1})
	cluster.CreateTopic(testTopic, 1)
	(&world{Cluster: cluster}).fill(queue0, messages)
	c, err := client.New(client.WithNameServers(cluster.NameServers()...))
	require.NoError(t, err)
	defer c.Close()

	for group, order := range map[string]Order{"unordered": Unordered, "ordered": ByQueue} {
		pc, err := NewPush(c, group, WithStart(FromFirst), WithOrder(order))
		require.NoError(t, err)
		var delivered atomic.Int64
		drained := make(chan struct{})
		require.NoError(t, pc.Subscribe(testTopic, All(), func(context.Context, *Delivery) error {
			if delivered.Inc() == messages {
				close(drained)
			}
			return nil
		}))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		require.NoError(t, pc.Start(t.Context()))
		<-drained
		runtime.ReadMemStats(&after)
		require.NoError(t, pc.Shutdown(t.Context()))
		assert.Less(t, after.Mallocs-before.Mallocs, uint64(2*messages), group)
	}
}
