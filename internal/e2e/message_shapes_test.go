package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/producer"
)

// largestBody is the default limit of producers and brokers.
const largestBody = 4 << 20

func incompressibleBody(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.Read(body)
	return body
}

func TestMessagesOfEveryShapeReachAHandlerUnchanged(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, p := c.newTopic(1), c.patientProducer(c.newClient())
		var seen deliveryLog
		c.runHandler(c.name("group"), topic, consumer.All(), seen.handle)
		sent := make(map[string]rocketmq.Message)
		for _, m := range []rocketmq.Message{
			{Body: []byte(" ")},
			{Body: []byte("\t两行\r\n🧾\n")},
			{Body: []byte{0, 1, 2, 0xff}},
			{Body: []byte("keys"), Keys: []string{"发票", "invoice-7", "🧾"}},
			{Body: []byte("tag"), Tag: "已发货"},
			{Body: []byte("level 1"), DelayLevel: 1},
			{Body: []byte("level 7"), DelayLevel: 7},
		} {
			m.Topic = topic
			result, err := p.Send(c.ctx, &m)
			require.NoError(t, err)
			sent[result.ID] = m
		}
		c.await("every message", func() bool { return seen.len() >= len(sent) })
		for _, d := range seen.all() {
			m := sent[d.ID]
			delete(sent, d.ID)
			assert.Equal(t, []any{m.Body, m.Tag}, []any{d.Body, d.Tag})
			assert.ElementsMatch(t, m.Keys, d.Keys())
			if m.DelayLevel > 0 {
				assert.GreaterOrEqual(t, d.StoredAt.Sub(d.BornAt), time.Second)
			}
		}
	})
}

func TestBodyLimitIsTheSameForEveryKindOfMessage(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1)
		p, _ := c.checkingProducer(c.name("group"), topic)
		var seen deliveryLog
		c.runHandler(c.name("reader"), topic, consumer.All(), seen.handle)
		body, note := incompressibleBody(largestBody+1), strings.Repeat("n", 20<<10)
		kinds := []struct {
			rocketmq.Message
			inTransaction bool
		}{
			{Message: rocketmq.Message{Tag: "plain"}},
			{Message: rocketmq.Message{Tag: "delayed", DelayLevel: 1}},
			{Message: rocketmq.Message{Tag: "ordered", ShardingKey: "k"}},
			{Message: rocketmq.Message{Tag: "commit"}, inTransaction: true},
		}
		for _, kind := range kinds {
			send := func(body []byte) (err error) {
				m := kind.Message
				m.Topic, m.Body, m.Properties = topic, body, map[string]string{"note": note}
				if kind.inTransaction {
					_, err = p.SendInTransaction(c.ctx, &m, func(context.Context, producer.Result) error { return nil })
				} else {
					_, err = p.Send(c.ctx, &m)
				}
				return err
			}
			require.ErrorIs(t, send(body), rocketmq.ErrInvalid, kind.Tag)
			require.NoError(t, send(body[:largestBody]), kind.Tag)
		}
		for _, kind := range kinds {
			c.await(kind.Tag, func() bool {
				return slices.ContainsFunc(seen.all(), func(d *consumer.Delivery) bool { return d.Tag == kind.Tag })
			})
		}
		for _, d := range seen.all() {
			assert.True(t, bytes.Equal(body[:largestBody], d.Body) && d.Property("note") == note, d.Tag)
		}
	})
}

func TestBatchForAChosenQueueIsStoredThereInOrder(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, p := c.newTopic(2), c.patientProducer(c.newClient(), producer.WithRetries(0))
		chosen := c.queues(topic)[3]
		var msgs []*rocketmq.Message
		for _, body := range numberTexts(0, 12) {
			msgs = append(msgs, &rocketmq.Message{Topic: topic, Body: []byte(body)})
		}
		results, err := p.SendBatch(c.ctx, msgs, producer.ToQueue(chosen))
		require.NoError(t, err)
		for n, r := range c.awaitStored(topic, resultIDs(results)...) {
			assert.Equal(t, []any{chosen, strconv.Itoa(n)}, []any{r.Queue, string(r.Body)})
		}
	})
}

// The checker would commit both messages, and brokers check in order of storing.
// A slow broker may check before it has noted the rollback, so one clean round is the proof.
func TestRollbackIsFinalWithoutACheck(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1)
		p, checker := c.checkingProducer(c.name("group"), topic)
		queue := producer.ToQueue(c.queues(topic)[0])
		send := func(local, want error) string {
			msg := &rocketmq.Message{Topic: topic, Tag: "commit", Body: []byte("x")}
			result, err := p.SendInTransaction(c.ctx, msg, func(context.Context, producer.Result) error { return local }, queue)
			require.ErrorIs(t, err, want)
			require.NotEmpty(t, result.ID)
			return result.ID
		}
		c.await("a rollback that needs no check", func() bool {
			rolledBack := send(errNotToday, producer.ErrRolledBack)
			stored := recordsByID(c.awaitStored(topic, send(producer.ErrUndecided, producer.ErrUndecided)))
			if checker.wasAsked(rolledBack) {
				return false
			}
			require.NotContains(t, stored, rolledBack)
			return true
		})
	})
}
