package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/producer"
	"github.com/rocketmq/rocketmq/remoting"
)

// patientProducer waits long enough for a starved JVM, so that no message is
// sent twice.
func (c *cluster) patientProducer(on *client.Client, options ...producer.Option) *producer.Producer {
	c.t.Helper()
	patience := []producer.Option{producer.WithAttemptTimeout(requestTimeout), producer.WithSendTimeout(waitLimit)}
	p, err := producer.New(on, append(patience, options...)...)
	require.NoError(c.t, err)
	return p
}

func pullAllRequest(q rocketmq.Queue, offset int64) *remoting.Command {
	everything := &protocol.Subscription{Topic: q.Topic, Expression: "*", Type: protocol.ExpressionTag}
	return protocol.Pull{Group: "TOOLS_CONSUMER", Queue: q, Offset: offset, Count: 32, Subscription: everything}.Command()
}

// storedRecords reads a topic from its start, queue by queue.
func (c *cluster) storedRecords(topic string) (all []rocketmq.Record) {
	c.t.Helper()
	for _, q := range c.queues(topic) {
		for offset := int64(0); ; {
			answer, err := c.inst.CallMaster(c.ctx, q, pullAllRequest(q, offset))
			require.NotNil(c.t, answer, "%v", err)
			pulled, err := protocol.ParsePull(answer, q.Broker)
			require.NoError(c.t, err)
			if pulled.Status != rocketmq.CodeSuccess {
				break
			}
			records, err := protocol.DecodeRecords(pulled.Body, q.Broker, "")
			require.NoError(c.t, err)
			all, offset = append(all, records...), pulled.Next
		}
	}
	return all
}

// awaitStored returns storedRecords once they include all the ids.
func (c *cluster) awaitStored(topic string, ids ...string) (records []rocketmq.Record) {
	c.t.Helper()
	c.await(fmt.Sprintf("%d messages in %s", len(ids), topic), func() bool {
		records = c.storedRecords(topic)
		stored := recordsByID(records)
		for _, id := range ids {
			if stored[id] == nil {
				return false
			}
		}
		return true
	})
	return records
}

func recordsByID(records []rocketmq.Record) map[string]*rocketmq.Record {
	byID := make(map[string]*rocketmq.Record)
	for i := range records {
		byID[records[i].ID] = &records[i]
	}
	return byID
}

func resultIDs(results []producer.Result) (ids []string) {
	for _, result := range results {
		ids = append(ids, result.ID)
	}
	return ids
}

// sendAllAsync sends n messages with SendAsync, and requires that all are stored.
func (c *cluster) sendAllAsync(p *producer.Producer, n int, message func(i int) *rocketmq.Message) []producer.Result {
	c.t.Helper()
	results := make([]producer.Result, n)
	var once sync.Once
	for i := range n {
		require.NoError(c.t, p.SendAsync(c.ctx, message(i), func(result producer.Result, err error) {
			if results[i] = result; err != nil {
				once.Do(func() { assert.NoError(c.t, err, "message %d", i) })
			}
		}))
	}
	require.NoError(c.t, p.Flush(c.ctx))
	require.False(c.t, c.t.Failed())
	return results
}

// numberedMessage has one of that many sharding keys, and a body that starts with key and number.
func numberedMessage(topic string, i, keys int) *rocketmq.Message {
	key := "key-" + strconv.Itoa(i%keys)
	return &rocketmq.Message{Topic: topic, ShardingKey: key, Body: fmt.Appendf(nil, "%s %d ", key, i)}
}

// requireCallOrder checks that each key of numberedMessage is on one queue, with its first copies in order.
func (c *cluster) requireCallOrder(records []rocketmq.Record) {
	c.t.Helper()
	queues, last, seen := make(map[string]rocketmq.Queue), make(map[string]int), make(map[string]bool)
	for _, r := range records {
		words := strings.SplitN(string(r.Body), " ", 3)
		key := words[0]
		number, err := strconv.Atoi(words[1])
		require.NoError(c.t, err)
		if queue, known := queues[key]; known {
			require.Equal(c.t, queue, r.Queue, "%s moved", key)
			require.True(c.t, seen[r.ID] || number > last[key], "%s has %d after %d", key, number, last[key])
		}
		queues[key], last[key], seen[r.ID] = r.Queue, max(last[key], number), true
	}
}

func compressibleText(size int) []byte {
	const line = `{"order":"订单","status":"paid"}` + "\n"
	return []byte(strings.Repeat(line, size/len(line)+1))
}
