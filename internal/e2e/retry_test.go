package e2e

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

var errNotToday = errors.New("not today")

// sendBackSpoiler gives each send-back request a code that no broker knows.
type sendBackSpoiler struct {
	net.Conn
	spoiled *atomic.Int64
	pending []byte // the start of a frame
}

func (s *sendBackSpoiler) Write(b []byte) (int, error) {
	const codeAt, unknownCode = 8, 9999 // the code follows the lengths of frame and header
	for s.pending = append(s.pending, b...); len(s.pending) >= 4; {
		size := 4 + int(binary.BigEndian.Uint32(s.pending))
		if len(s.pending) < size {
			break
		}
		if code := s.pending[codeAt:]; binary.BigEndian.Uint16(code) == protocol.ReqSendBack {
			binary.BigEndian.PutUint16(code, unknownCode)
			s.spoiled.Inc()
		}
		if _, err := s.Conn.Write(s.pending[:size]); err != nil {
			return 0, err
		}
		s.pending = s.pending[size:]
	}
	return len(b), nil
}

func spoilingSendBacks(spoiled *atomic.Int64) client.Option {
	return client.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return &sendBackSpoiler{Conn: conn, spoiled: spoiled}, nil
	})
}

func (c *cluster) awaitDeadLetterRecords(group string, n int) (dead []rocketmq.Record) {
	c.t.Helper()
	c.await("the dead letters", func() bool {
		dead = c.deadLetterRecords(group)
		return len(dead) >= n
	})
	require.Len(c.t, dead, n)
	return dead
}

func TestRetriesAreTheSameWhenSendBackIsRefused(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		cases := map[string]struct {
			body       []byte
			failure    error
			deliveries int
			// wait is the least time between them, with the cluster's short levels.
			wait time.Duration
			dies bool
		}{
			"error":   {[]byte("x"), errNotToday, 3, time.Second, true},
			"level-2": {compressibleText(5000), consumer.RetryAfter(5*time.Second, errNotToday), 3, 2 * time.Second, true},
			"parked":  {[]byte("x"), consumer.RetryAfter(2*time.Hour, errNotToday), 1, 0, false},
			"fatal":   {[]byte("x"), consumer.DeadLetter(errNotToday), 1, 0, true},
			"largest": {incompressibleBody(largestBody), consumer.DeadLetter(errNotToday), 1, 0, true},
		}
		topic, group, p := c.newTopic(1), c.name("group"), c.patientProducer(c.newClient())
		var spoiled atomic.Int64
		var seen deliveryLog
		pc := c.newPushOn(c.newClient(spoilingSendBacks(&spoiled)), group, consumer.WithMaxRetries(2))
		require.NoError(t, pc.Subscribe(topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) error {
			_ = seen.handle(ctx, d)
			return cases[d.Tag].failure
		}))
		require.NoError(t, pc.Start(c.ctx))
		ids := make(map[string]string)
		for tag, tc := range cases {
			result, err := p.Send(c.ctx, &rocketmq.Message{
				Topic: topic, Tag: tag, Keys: []string{"k"}, Flag: 7, Properties: map[string]string{"own": "值"}, Body: tc.body,
			})
			require.NoError(t, err)
			ids[tag] = result.ID
		}
		c.await("every attempt", func() bool { return seen.len() >= 9 })
		dead := recordsByID(c.awaitDeadLetterRecords(group, 4))
		c.awaitDrained(group, topic)
		c.awaitDrained(group, protocol.RetryTopic(group))
		require.NoError(t, pc.Shutdown(c.ctx))
		assert.GreaterOrEqual(t, spoiled.Load(), int64(seen.len()))

		for tag, tc := range cases {
			intact := func(r *rocketmq.Record) {
				assert.Equal(t, []any{ids[tag], tag, []string{"k"}, int32(7), "值"}, []any{r.ID, r.Tag, r.Keys(), r.Flag, r.Property("own")})
				assert.True(t, bytes.Equal(tc.body, r.Body), tag)
			}
			attempts := slices.DeleteFunc(seen.all(), func(d *consumer.Delivery) bool { return d.Tag != tag })
			require.Len(t, attempts, tc.deliveries, tag)
			for retries, d := range attempts {
				intact(&d.Record)
				assert.Equal(t, []any{topic, retries}, []any{d.Topic, d.Retries}, tag)
				if retries > 0 {
					assert.Equal(t, protocol.RetryTopic(group), d.Queue.Topic, "%s was retried in memory", tag)
					assert.GreaterOrEqual(t, d.StoredAt.Sub(attempts[retries-1].StoredAt), tc.wait, tag)
				}
			}
			letter := dead[ids[tag]]
			if require.Equal(t, tc.dies, letter != nil, tag); tc.dies {
				intact(letter)
			}
		}
	})
}

func TestRetriesOfOneMessageAmongOthers(t *testing.T) {
	t.Parallel()
	failWith := func(err error) func() error { return func() error { return err } }
	for name, tc := range map[string]struct {
		order   consumer.Order
		retries int
		fail    func() error
		wait    time.Duration
	}{
		"none":         {consumer.Unordered, 0, failWith(errNotToday), 0},
		"panic":        {consumer.Unordered, 1, func() error { panic(errNotToday) }, time.Second},
		"ordered-none": {consumer.ByQueue, 0, failWith(errNotToday), 0},
		"ordered-slow": {consumer.ByQueue, 2, failWith(errNotToday), time.Second},
		"ordered-many": {consumer.ByQueue, 25, failWith(consumer.RetryAfter(time.Millisecond, errNotToday)), time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			forEachCluster(t, func(t *testing.T, c *cluster) {
				topic, group := c.newTopic(1, admin.OnBrokers("broker-a")), c.name("group")
				c.sendNumbers(topic, 0, 4, func(_ int, m *rocketmq.Message) { m.ShardingKey = "one" })
				var seen deliveryLog
				failedAt := make(chan time.Time, tc.retries+1)
				pc := c.runHandler(group, topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) error {
					if _ = seen.handle(ctx, d); string(d.Body) != "1" {
						return nil
					}
					assert.Equal(t, len(failedAt), d.Retries)
					failedAt <- time.Now().Truncate(time.Millisecond)
					return tc.fail()
				}, consumer.WithOrder(tc.order), consumer.WithMaxRetries(tc.retries))
				assert.Equal(t, "1", string(c.awaitDeadLetterRecords(group, 1)[0].Body))
				c.awaitDrained(group, topic)
				require.NoError(t, pc.Shutdown(c.ctx))

				want := slices.Concat([]string{"0"}, slices.Repeat([]string{"1"}, tc.retries+1), []string{"2", "3"})
				require.ElementsMatch(t, want, seen.bodies())
				if tc.order != consumer.Unordered {
					assert.Equal(t, want, seen.bodies())
				}
				for last := <-failedAt; len(failedAt) > 0; {
					next := <-failedAt
					assert.GreaterOrEqual(t, next.Sub(last), tc.wait)
					last = next
				}
			})
		})
	}
}

func TestOrderedRetryThatSucceedsKeepsItsPlace(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1), c.name("group")
		c.sendNumbers(topic, 0, 3, func(_ int, m *rocketmq.Message) { m.ShardingKey = "one" })
		var seen deliveryLog
		c.runHandler(group, topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) error {
			if _ = seen.handle(ctx, d); d.Retries == 0 {
				return consumer.RetryAfter(10*time.Millisecond, errNotToday)
			}
			return nil
		}, consumer.WithOrder(consumer.ByQueue))
		c.awaitDrained(group, topic)
		assert.Equal(t, []string{"0", "0", "1", "1", "2", "2"}, seen.bodies())
		assert.Empty(t, c.deadLetterRecords(group))
	})
}
