package e2e

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// reqGatherStatus makes a broker send ReqConsumerStatus to a group's members.
const reqGatherStatus = 223

// operate sends a tool's request, with fields as pairs of name and value, to the broker of q.
func (c *cluster) operate(q rocketmq.Queue, code int32, fields ...string) []byte {
	c.t.Helper()
	request := &remoting.Command{Code: code}
	for pair := range slices.Chunk(fields, 2) {
		request.Fields.Add(pair[0], pair[1])
	}
	answer, err := c.inst.CallMaster(c.ctx, q, request)
	require.NoError(c.t, err)
	return answer.Body
}

func idOfClient(on *client.Client) string {
	i, _ := instance.Of((*instance.Handle)(on))
	return i.ID
}

// operated is a consumer that has finished the numbers 0 to 19.
type operated struct {
	topic, group, clientID string
	log                    deliveryLog
}

func (c *cluster) startOperated(options ...consumer.Option) *operated {
	on := c.newClient()
	o := &operated{topic: c.newTopic(2), group: c.name("group"), clientID: idOfClient(on)}
	c.sendNumbers(o.topic, 0, 20, keyedByNumber)
	pc := c.newPushOn(on, o.group, options...)
	require.NoError(c.t, pc.Subscribe(o.topic, consumer.All(), o.log.handle))
	require.NoError(c.t, pc.Start(c.ctx))
	c.awaitDrained(o.group, o.topic)
	return o
}

// awaitReplay waits until the numbers have all come again, and the group has caught up.
func (c *cluster) awaitReplay(o *operated) {
	// 5.x tells of a reset in the next pull, which new messages bring forward.
	c.sendNumbers(o.topic, 20, 40, keyedByNumber)
	c.eventually(func(t *assert.CollectT) { assert.Subset(t, o.log.bodies()[20:], numberTexts(0, 40)) })
	c.awaitDrained(o.group, o.topic)
}

func TestOperatorResetsARunningGroup(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		o := c.startOperated(consumer.WithOrder(consumer.ByQueue))
		for _, q := range c.queues(o.topic) {
			if q.ID == 0 {
				c.operate(q, protocol.ReqResetOffsets, "topic", o.topic, "group", o.group, "timestamp", "1", "isForce", "true")
			}
		}
		c.awaitReplay(o)
		assert.Empty(t, c.backgroundErrors())
	})
}

func TestOperatorSeesOffsetsInMemory(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		o := c.startOperated()
		q := c.queues(o.topic)[0]
		status, err := protocol.Unmarshal[struct {
			Members map[string]protocol.QueueMap[int64] `json:"consumerTable"`
		}](c.operate(q, reqGatherStatus, "topic", o.topic, "group", o.group))
		require.NoError(t, err)
		assert.EqualValues(t, c.maxOffsets(o.topic), status.Members[o.clientID])

		info, err := protocol.Unmarshal[struct {
			Queues protocol.QueueMap[protocol.ProcessQueueInfo] `json:"mqTable"`
		}](c.operate(q, protocol.ReqRunningInfo, "consumerGroup", o.group, "clientId", o.clientID))
		require.NoError(t, err)
		assert.Equal(t, c.maxOffsets(o.topic)[q], info.Queues[q].Offset)
	})
}

func TestOperatorHasAMessageConsumedDirectly(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group, on := c.name("topic"), c.name("group"), c.newClient(client.WithNamespace("ops"))
		wrapped := "ops%" + topic
		require.NoError(t, c.admin.CreateTopic(c.ctx, wrapped))
		c.sendNumbers(wrapped, 0, 1, func(_ int, m *rocketmq.Message) { m.Body = make([]byte, 100_000) })
		var log deliveryLog
		pc := c.newPushOn(on, group)
		require.NoError(t, pc.SubscribeManual(topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) {
			if _ = log.handle(ctx, d); log.len() == 3 {
				assert.NoError(t, d.Nack(errors.New("not today")))
			}
			assert.NoError(t, d.Ack())
		}))
		require.NoError(t, pc.Start(c.ctx))
		c.awaitDrained("ops%"+group, wrapped)

		first := log.all()[0]
		for _, want := range []protocol.DirectResult{{Outcome: protocol.DirectSuccess}, {Outcome: protocol.DirectLater, Remark: "not today"}} {
			result, err := protocol.Unmarshal[protocol.DirectResult](c.operate(first.Queue, protocol.ReqConsumeDirectly,
				"consumerGroup", "ops%"+group, "clientId", idOfClient(on), "msgId", first.OffsetID(), "topic", wrapped))
			require.NoError(t, err)
			assert.Equal(t, want, protocol.DirectResult{Outcome: result.Outcome, Remark: result.Remark})
			assert.Equal(t, first.Record, log.all()[log.len()-1].Record)
		}
		require.NoError(t, pc.Shutdown(c.ctx))
		assert.Equal(t, 3, log.len())
		assert.Equal(t, c.maxOffsets(wrapped), c.committed("ops%"+group, wrapped))
	})
}

func TestOperatorUsesMqadmin(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		o := c.startOperated(consumer.WithOrder(consumer.ByQueue))
		status := c.mqadmin("consumerStatus", "-g", o.group, "-i", o.clientID, "-s")
		progress := c.mqadmin("consumerProgress", "-g", o.group, "-s", "true")
		for q, end := range c.maxOffsets(o.topic) {
			row := fmt.Sprintf(`%s +%s +%d +`, q.Topic, q.Broker, q.ID)
			assert.Regexp(t, fmt.Sprintf(`%sProcessQueueInfo \[commitOffset=%d,.* locked=true`, row, end), status)
			assert.Regexp(t, fmt.Sprintf(`%s%d +%[2]d +%s +0 `, row, end, regexp.QuoteMeta(strings.Split(o.clientID, "@")[0])), progress)
		}
		assert.Regexp(t, `PROP_CONSUMEORDERLY +: true`, status)
		assert.Contains(t, status, "goroutine ")

		direct := []string{"queryMsgById", "-i", o.log.all()[0].OffsetID(), "-g", o.group, "-d", o.clientID}
		if c.is5() {
			direct = append(direct, "-t", o.topic)
		}
		assert.Contains(t, c.mqadmin(direct...), "consumeResult=CR_SUCCESS")

		c.mqadmin("resetOffsetByTime", "-g", o.group, "-t", o.topic, "-s", "1")
		c.awaitReplay(o)
	}, onlyReal)
}
