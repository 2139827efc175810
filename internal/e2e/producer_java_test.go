package e2e

import (
	"bytes"
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/realcluster"
	"github.com/rocketmq/rocketmq/producer"
)

func TestProducerIsReadByJava(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, cl := c.newTopic(1), c.newClient()
		type expected struct {
			body  []byte
			codec protocol.Codec
		}
		sent := make(map[string]expected)
		// One value for all sends, with its body changed in between.
		msg := &rocketmq.Message{
			Topic: topic, Tag: "订单", Keys: []string{"k1", "键二"}, ShardingKey: "客户", Flag: 7,
			Properties: map[string]string{"城市": "上海 🌆", "quote": `"a\b"`},
		}
		for compression, codec := range map[producer.Compression]protocol.Codec{
			producer.Zlib: protocol.Zlib, producer.LZ4: protocol.LZ4, producer.Zstd: protocol.Zstd, producer.NoCompression: protocol.Uncompressed,
		} {
			p := c.patientProducer(cl, producer.WithCompression(compression))
			for i, size := range []int{100_000, 10, 100_000} {
				msg.Body = append(compressibleText(size), byte(i))
				want := expected{bytes.Clone(msg.Body), codec}
				if size < 4096 {
					want.codec = protocol.Uncompressed
				}
				alone, err := p.Send(c.ctx, msg)
				require.NoError(t, err)
				batched, err := p.SendBatch(c.ctx, []*rocketmq.Message{msg, msg})
				require.NoError(t, err)
				require.Equal(t, want.body, msg.Body)
				sent[alone.ID], sent[batched[0].ID], sent[batched[1].ID] = want, want, want
			}
		}

		java, err := c.peer().Consume(c.ctx, realcluster.ConsumerConfig{Group: c.name("java"), Topic: topic, Tags: "订单", FromFirst: true})
		require.NoError(t, err)
		defer func() { assert.NoError(t, java.Stop(c.ctx)) }()
		received, err := java.Wait(c.ctx, len(sent))
		require.NoError(t, err)
		codecs := recordCodecs(c, topic)
		for _, r := range received {
			require.Contains(t, sent, r.ID)
			assert.True(t, bytes.Equal(sent[r.ID].body, r.Body), "a body with codec %#x", sent[r.ID].codec)
			assert.Equal(t, sent[r.ID].codec, codecs[r.Offset])
			assert.Equal(t, msg.Tag, r.Tag)
			assert.Equal(t, msg.Keys, r.Keys)
			assert.Equal(t, msg.Flag, r.Flag)
			assert.Subset(t, r.Properties, msg.Properties)
			assert.Equal(t, msg.ShardingKey, r.Properties[protocol.PropShardingKey])
		}
	}, onlyReal)
}

// recordCodecs returns the stored codecs, by offset, of a topic that uses one queue.
func recordCodecs(c *cluster, topic string) (codecs []protocol.Codec) {
	for _, r := range c.storedRecords(topic) {
		answer, err := c.inst.CallMaster(c.ctx, r.Queue, pullAllRequest(r.Queue, r.Offset))
		require.NoError(c.t, err)
		stored, err := protocol.AppendStored(nil, answer.Body)
		require.NoError(c.t, err)
		codecs = append(codecs, stored[0].Codec())
	}
	return codecs
}

func TestProducerPutsKeysWhereJavaDoes(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(3)
		keys := []string{"polygenelubricants"} // whose hash is the least int32
		for i := 1; i < 200; i++ {
			keys = append(keys, fmt.Sprintf([]string{"%d", "order-%d-of-a-customer", "订单%d", "🌆%d"}[i%4], i))
		}
		var msgs []realcluster.Message
		for _, key := range keys {
			msgs = append(msgs, realcluster.Message{Topic: topic, ShardingKey: key, Body: []byte("java")})
		}
		java, err := c.peer().Send(c.ctx, msgs...)
		require.NoError(t, err)
		results := c.sendAllAsync(c.patientProducer(c.newClient()), len(keys), func(i int) *rocketmq.Message {
			return &rocketmq.Message{Topic: topic, ShardingKey: keys[i], Body: []byte(strconv.Itoa(i))}
		})
		for i, result := range results {
			assert.Equal(t, rocketmq.Queue{Topic: topic, Broker: java[i].Broker, ID: java[i].QueueID}, result.Queue, keys[i])
		}
	}, onlyReal)
}
