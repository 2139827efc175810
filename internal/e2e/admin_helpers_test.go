package e2e

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

func adminNewGroup(c *cluster) string {
	group := c.name("group")
	require.NoError(c.t, c.admin.CreateGroup(c.ctx, group))
	return group
}

// adminStore puts a message into exactly that queue, and returns its id.
func adminStore(c *cluster, q rocketmq.Queue, m rocketmq.Message) string {
	id := rand.Text()
	send := protocol.Send{Group: "admin-scenarios", Queue: q, BornAt: time.Now(), Flag: m.Flag, Body: m.Body}
	send.Properties = protocol.AppendProperty(send.Properties, protocol.PropUniqueKey, id)
	send.Properties = protocol.AppendProperty(send.Properties, protocol.PropTags, m.Tag)
	send.Properties = protocol.AppendProperty(send.Properties, protocol.PropKeys, strings.Join(m.Keys, " "))
	for name, value := range m.Properties {
		send.Properties = protocol.AppendProperty(send.Properties, name, value)
	}
	_, err := c.inst.CallMaster(c.ctx, q, send.Command())
	require.NoError(c.t, err)
	return id
}

// adminFill adds n messages to each queue, and waits until the brokers count them.
func adminFill(c *cluster, topic string, n int) {
	want := c.maxOffsets(topic)
	for q := range want {
		for range n {
			adminStore(c, q, rocketmq.Message{Body: []byte("filler")})
		}
		want[q] += int64(n)
	}
	c.eventually(func(t *assert.CollectT) { assert.Equal(t, want, c.maxOffsets(topic)) })
}

// adminEverywhere returns the same offset for each queue of a topic.
func adminEverywhere(c *cluster, topic string, offset int64) map[rocketmq.Queue]int64 {
	offsets := make(map[rocketmq.Queue]int64)
	for _, q := range c.queues(topic) {
		offsets[q] = offset
	}
	return offsets
}

// adminReader is a running consumer that keeps what it was given.
type adminReader struct {
	*consumer.DefaultPushConsumer
	log deliveryLog
}

// adminConsume starts a consumer. judge, if there is one, gives each delivery's outcome.
func adminConsume(c *cluster, cl *client.Client, group, topic string, judge func(*consumer.Delivery) error, options ...consumer.Option) *adminReader {
	pc := c.newPushOn(cl, group, options...)
	r := &adminReader{DefaultPushConsumer: pc}
	require.NoError(c.t, pc.Subscribe(topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) (err error) {
		if judge != nil {
			err = judge(d)
		}
		_ = r.log.handle(ctx, d)
		return err
	}))
	require.NoError(c.t, pc.Start(c.ctx))
	return r
}

func (r *adminReader) records() (records []rocketmq.Record) {
	for _, d := range r.log.all() {
		records = append(records, d.Record)
	}
	return records
}

// offsets returns the sorted offsets that each queue gave, from delivery number skip on.
func (r *adminReader) offsets(skip int) map[rocketmq.Queue][]int64 {
	offsets := make(map[rocketmq.Queue][]int64)
	for _, record := range r.records()[skip:] {
		offsets[record.Queue] = append(offsets[record.Queue], record.Offset)
	}
	for _, list := range offsets {
		slices.Sort(list)
	}
	return offsets
}
