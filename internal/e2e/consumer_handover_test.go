package e2e

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/consumer"
)

// workLog is what a whole group has done, across its members.
type workLog struct {
	mu           sync.Mutex
	done         map[string]bool
	repeats      int
	disorders    int
	nextOfKey    map[string]int64
	first, last  map[rocketmq.Queue]time.Time
	longestPause time.Duration
}

func newWorkLog() *workLog {
	return &workLog{
		done: map[string]bool{}, nextOfKey: map[string]int64{},
		first: map[rocketmq.Queue]time.Time{}, last: map[rocketmq.Queue]time.Time{},
	}
}

// note records a delivery. orderKey names what it must be in order with.
func (l *workLog) note(d *consumer.Delivery, orderKey string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	place := d.Queue.String() + "/" + strconv.FormatInt(d.Offset, 10)
	if l.done[place] {
		l.repeats++
	}
	if d.Offset < l.nextOfKey[orderKey] {
		l.disorders++
	}
	l.done[place], l.nextOfKey[orderKey] = true, d.Offset+1
	now := time.Now()
	if last, begun := l.last[d.Queue]; begun {
		l.longestPause = max(l.longestPause, now.Sub(last))
	} else {
		l.first[d.Queue] = now
	}
	l.last[d.Queue] = now
}

func (l *workLog) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.done)
}

// The pauses are logged here. Package consumer asserts them, on fake time.
func TestRollingRestartRepeatsNothing(t *testing.T) {
	t.Parallel()
	for name, order := range map[string]consumer.Order{"unordered": consumer.Unordered, "ByQueue": consumer.ByQueue, "ByKey": consumer.ByKey} {
		for style, manual := range map[string]bool{"handler": false, "manual": true} {
			t.Run(name+"-"+style, func(t *testing.T) {
				forEachCluster(t, func(t *testing.T, c *cluster) { rollingRestart(t, c, order, manual) })
			})
		}
	}
}

func rollingRestart(t *testing.T, c *cluster, order consumer.Order, manual bool) {
	const messages = 16_000
	topic, group := c.newTopic(4), c.name("group")
	c.sendNumbers(topic, 0, messages, func(n int, m *rocketmq.Message) { m.ShardingKey = fmt.Sprint("key", n%200) })

	log := newWorkLog()
	var workers sync.WaitGroup
	defer workers.Wait()
	workTime := atomic.NewDuration(10 * time.Millisecond)
	type member struct {
		*consumer.DefaultPushConsumer
		handled atomic.Int64
	}
	join := func() *member {
		m := &member{DefaultPushConsumer: c.newPushOn(c.newClient(), group, consumer.WithOrder(order), consumer.WithConcurrency(4))}
		work := func(d *consumer.Delivery) {
			if order == consumer.ByKey {
				log.note(d, d.ShardingKey())
			} else {
				log.note(d, d.Queue.String())
			}
			time.Sleep(workTime.Load())
			m.handled.Inc()
		}
		slots := make(chan struct{}, 4)
		if manual {
			require.NoError(t, m.SubscribeManual(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) {
				slots <- struct{}{}
				workers.Go(func() {
					work(d)
					assert.NoError(t, d.Ack())
					<-slots
				})
			}))
		} else {
			require.NoError(t, m.Subscribe(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) error { work(d); return nil }))
		}
		require.NoError(t, m.Start(c.ctx))
		c.await("the new member to get going", func() bool { return m.handled.Load() >= 100 || log.count() >= messages })
		return m
	}

	start := time.Now()
	members := []*member{join(), join(), join()}
	for index, m := range members {
		require.NoError(t, m.Shutdown(c.ctx))
		members[index] = join()
	}
	workTime.Store(0)
	c.awaitDrained(group, topic)
	for _, m := range members {
		require.NoError(t, m.Shutdown(c.ctx))
	}

	var coldStart time.Duration
	var stored int
	for q, end := range c.maxOffsets(topic) {
		coldStart, stored = max(coldStart, log.first[q].Sub(start)), stored+int(end)
	}
	t.Logf("every queue delivered after %v; longest pause %v", coldStart.Round(time.Millisecond), log.longestPause.Round(time.Millisecond))
	assert.Equal(t, stored, log.count(), "lost")
	assert.Zero(t, log.repeats, "repeated")
	if order != consumer.Unordered {
		assert.Zero(t, log.disorders, "out of order")
	}
}

// Package consumer asserts the speed-up, on fake time.
func TestByKeyKeepsEachKeyInOrderWhileKeysOverlap(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		const messages = 3000
		topic := c.newTopic(4)
		c.sendNumbers(topic, 0, messages, func(n int, m *rocketmq.Message) { m.ShardingKey = fmt.Sprint("key", n%200) })
		took, peaks := map[consumer.Order]time.Duration{}, map[consumer.Order]int64{}
		for _, order := range []consumer.Order{consumer.ByQueue, consumer.ByKey} {
			log, start := newWorkLog(), time.Now()
			var mu sync.Mutex
			var running int64
			pc := c.runHandler(c.name("group"), topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
				count := func(delta int64) {
					mu.Lock()
					defer mu.Unlock()
					running += delta
					peaks[order], took[order] = max(peaks[order], running), time.Since(start)
				}
				count(1)
				defer count(-1)
				log.note(d, d.ShardingKey())
				time.Sleep(10 * time.Millisecond)
				return nil
			}, consumer.WithOrder(order))
			c.await("all messages", func() bool { return log.count() >= messages })
			require.NoError(t, pc.Shutdown(c.ctx))
			assert.Zero(t, log.disorders+log.repeats)
		}
		t.Logf("ByQueue took %v and ByKey %v, start included", took[consumer.ByQueue], took[consumer.ByKey])
		assert.LessOrEqual(t, peaks[consumer.ByQueue], int64(8))
		assert.Greater(t, peaks[consumer.ByKey], int64(8))
	})
}
