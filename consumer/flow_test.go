package consumer

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

func ackAll(t *testing.T, ds []*Delivery) {
	for _, d := range ds {
		require.NoError(t, d.Ack())
	}
}

func TestPullingPausesAtAThousandMessages(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 2500)
		_, held := w.hold()
		for _, expected := range []int{1000, 2000, 2500} {
			pass(time.Second)
			require.InDelta(t, expected, held.len(), 32)
			require.LessOrEqual(t, held.len(), expected)
			ackAll(t, held.all())
		}
		w.awaitDrained(2 * time.Second)
	})
}

func TestSpanHoldsBackOnlyWhileBothEndsAreUnfinished(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 10_000)
		var delivered atomic.Int64
		var stuck journal[*Delivery]
		c := w.push()
		require.NoError(t, c.SubscribeManual(testTopic, All(), func(_ context.Context, d *Delivery) {
			if delivered.Inc(); d.Offset == 0 || d.Offset == 2500 {
				stuck.add(d)
			} else {
				assert.NoError(t, d.Ack())
			}
		}))
		require.NoError(t, c.Start(t.Context()))
		pass(15 * time.Second)
		require.InDelta(t, 2500+16, delivered.Load(), 16)

		require.NoError(t, byOffset(stuck.all())[1].Ack())
		pass(15 * time.Second)
		assert.EqualValues(t, 10_000, delivered.Load(), "one stuck message does not hold its queue")
		assert.EqualValues(t, 0, w.committed(queue0), "but it holds the commit")
	})
}

func TestBytesAreCountedAfterDecompression(t *testing.T) {
	for name, limits := range map[string]FlowControl{"queue": {QueueBytes: 3 << 20}, "consumer": {TotalBytes: 6 << 20}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 2, func(t *testing.T, w *world) {
				small, err := protocol.Zlib.Compress(nil, make([]byte, 1<<20))
				require.NoError(t, err)
				queues := w.Queues(testTopic)
				store := func(q int) {
					for range 10 {
						w.Store(queues[q], broker.Raw{SysFlag: protocol.SysFlag(protocol.Zlib), Body: small})
					}
					pass(time.Second)
				}
				_, held := w.hold(WithFlowControl(limits))
				store(0)
				store(1)
				assert.Equal(t, 6, held.len())
				w.await(time.Minute, "the rest", func() bool {
					ackAll(t, held.all())
					return held.len() == 20
				})
			})
		})
	}
}

func TestBacklogIsReadAheadAndStitchedInOrder(t *testing.T) {
	for name, onDisk := range map[string]bool{"memory": false, "disk": true} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(t *testing.T, w *world) {
				const messages, roundTrip = 6400, 10 * time.Millisecond
				w.fill(queue0, messages)
				w.Brokers()[0].SetOnDisk(onDisk)
				var pulls atomic.Int64
				w.Intercept(func(r broker.Request) *broker.Fault {
					if r.Code != protocol.ReqPull || r.Topic() != testTopic {
						return nil
					}
					// Later requests overtake earlier ones.
					return &broker.Fault{DelayAnswer: roundTrip - time.Duration(pulls.Inc()%7)*time.Millisecond}
				})
				handler, seen := recording()
				w.consume(handler, WithConcurrency(1))
				needed := map[bool]int{false: messages / 32, true: messages / 8}[onDisk]
				w.await(time.Duration(needed)*roundTrip/8, "the backlog, in an eighth of the round trips", func() bool { return seen.len() == messages })
				assert.Equal(t, offsetRange(0, messages), offsetsOf(seen.all()))
				assert.LessOrEqual(t, int(pulls.Load()), needed+5, "nothing is fetched twice")
			})
		})
	}
}

func TestIdleConsumerOnlyKeepsItsLongPolls(t *testing.T) {
	simulate(t, 8, func(t *testing.T, w *world) {
		handler, _ := recording()
		w.consume(handler)
		pass(time.Minute)
		var requests atomic.Int64
		w.Intercept(func(broker.Request) *broker.Fault { requests.Inc(); return nil })
		pass(time.Minute)
		assert.LessOrEqual(t, requests.Load(), int64(9*4+9+20), "four polls and a commit for each queue, and the timers")
	})
}

func TestFilteredMessagesAreCommitted(t *testing.T) {
	simulateBoth(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 5, protocol.PropTags, "Aa")
		w.fill(queue0, 5, protocol.PropTags, "BB") // the same hash, so the broker lets it through
		w.fill(queue0, 1000, protocol.PropTags, "other")
		handler, seen := recording()
		c := w.push()
		require.NoError(t, c.Subscribe(testTopic, Tags(" Aa || "), handler))
		require.NoError(t, c.Start(t.Context()))
		w.awaitDrained(2 * time.Second)
		assert.Equal(t, offsetRange(0, 5), sortedOffsets(seen.all()))
	})
}

func TestExpiredMessagesAreReportedAndFetchedOnesStayValid(t *testing.T) {
	simulateBoth(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 100)
		_, held := w.hold(WithFlowControl(FlowControl{QueueMessages: 10}))
		pass(time.Second)
		w.Expire(queue0, 95)
		ackAll(t, byOffset(held.all())[1:])
		pass(11 * time.Second)
		assert.Equal(t, append(offsetRange(0, 10), offsetRange(95, 100)...), sortedOffsets(held.all()))
		assert.EqualValues(t, 0, w.committed(queue0))
		assert.NotEmpty(t, w.troubles.all())
		ackAll(t, held.all())
		w.awaitDrained(2 * time.Second)
	})
}

func TestOffsetPastTheEndIsCorrected(t *testing.T) {
	simulateBoth(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 10)
		w.Commit(testGroup, queue0, 5000)
		handler, seen := recording()
		w.consume(handler)
		pass(time.Second)
		w.fill(queue0, 1)
		w.awaitDrained(2 * time.Second)
		assert.Contains(t, offsetsOf(seen.all()), int64(10))
	})
}

func TestStuckQueuesLeaveRoomForTheOthers(t *testing.T) {
	simulate(t, 4, func(t *testing.T, w *world) {
		queues, body := w.Queues(testTopic), make([]byte, 4<<10)
		var healthy journal[*Delivery]
		c := w.consume(func(_ context.Context, d *Delivery) error {
			if d.Queue != queue0 {
				return errHandler
			}
			healthy.add(d)
			return nil
		}, WithOrder(ByQueue), WithFlowControl(FlowControl{TotalBytes: 1 << 20}))
		for _, q := range slices.Backward(queues) {
			for range 500 {
				w.Store(q, broker.Raw{Body: body})
			}
			pass(time.Second)
		}
		assert.Equal(t, offsetRange(0, 500), offsetsOf(healthy.all()))
		held := 0
		for _, q := range c.Stats().Queues {
			held += q.BufferedBytes
		}
		assert.LessOrEqual(t, held, 1<<20)
	})
}
