// Package trace writes RocketMQ's own message trace, which mqadmin and the
// dashboard show: who sent a message, who consumed it, and how that ended.
//
//	t, err := trace.New(c)
//	p, err := producer.New(c, t.Producer())
//	pc, err := consumer.NewPush(c, "billing", t.Consumer())
//	err = t.Shutdown(ctx) // after the producer's and the consumer's
//
// Tracing never makes a send or a handler wait or fail. Records that do not
// fit the buffer are dropped and counted.
package trace

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"time"

	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/setting"
	"github.com/rocketmq/rocketmq/producer"
)

const (
	// producerGroup begins as the group of Java's trace producer does.
	producerGroup = "_INNER_TRACE_PRODUCER"
	// linger gathers records, so that a trace message holds many.
	linger = 100 * time.Millisecond
)

var errBufferFull = errors.New("rocketmq: trace records were dropped, because the buffer was full")

// Option is a setting for [New].
type Option func(*Tracer) error

// WithTopic writes the trace to a topic of the application's. The default is
// RMQ_SYS_TRACE_TOPIC, which needs a broker with traceTopicEnable=true.
func WithTopic(topic string) Option {
	return func(t *Tracer) error {
		t.topic = topic
		return protocol.CheckTopic(t.instance.Namespace.Wrap(topic))
	}
}

// WithBuffer bounds the bytes of the records that are not yet stored. The
// default is 8 MiB, and a record takes about 250 bytes.
func WithBuffer(bytes int) Option {
	return func(t *Tracer) error {
		return setting.Set(&t.limit, "WithBuffer", bytes, 1<<10, math.MaxInt)
	}
}

// Stats counts a tracer's records.
type Stats struct {
	// Stored records are at a broker.
	Stored int64
	// Dropped ones found the buffer full or the tracer stopped.
	Dropped int64
	// Failed ones were in a trace message that could not be sent.
	Failed int64
}

// Tracer collects the records of any number of producers and consumers, and
// sends them in the background. It is safe for concurrent use.
type Tracer struct {
	instance *instance.Instance
	producer *producer.Producer
	topic    string
	limit    int

	due     instance.Signal
	abort   context.CancelFunc
	stopped chan struct{}

	mu         sync.Mutex
	requestIDs *protocol.UniqueIDs
	waiting    []entry
	held       int // the bytes of the entries that wait or are being sent
	overflowed bool
	closed     bool
	stats      Stats
}

// New returns a tracer that sends through c. It does not wait for the network.
func New(c *client.Client, options ...Option) (*Tracer, error) {
	i, err := instance.Of((*instance.Handle)(c))
	if err != nil {
		return nil, err
	}
	t := &Tracer{
		instance: i, topic: protocol.TraceTopic, limit: 8 << 20,
		due: instance.NewSignal(), stopped: make(chan struct{}),
		requestIDs: protocol.NewUniqueIDs(instance.LocalIP(), os.Getpid(), time.Now()),
	}
	if err := setting.Apply(t, options); err != nil {
		return nil, err
	}
	if t.producer, err = producer.New(c, producer.WithGroup(producerGroup)); err != nil {
		return nil, err
	}
	life, abort := context.WithCancel(i.Context())
	t.abort = abort
	i.Go(func() { t.run(life) })
	return t, nil
}

// Stats returns the tracer's counters.
func (t *Tracer) Stats() Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stats
}

// Shutdown sends the records that are left, and gives them up if ctx ends
// first. Call it after the producers and consumers have stopped, since later
// records are dropped. It may be called again.
func (t *Tracer) Shutdown(ctx context.Context) error {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.due.Raise()
	select {
	case <-t.stopped:
		return context.Cause(t.instance.Context())
	case <-ctx.Done():
		t.abort()
		<-t.stopped
		return fmt.Errorf("rocketmq: flushing the trace: %w", ctx.Err())
	}
}

// add buffers a record, or drops it.
func (t *Tracer) add(r *protocol.TraceRecord) {
	e := newEntry(r)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || t.held+e.size() > t.limit {
		t.stats.Dropped++
		if !t.closed && !t.overflowed {
			t.overflowed = true
			t.due.Raise()
		}
		return
	}
	t.held += e.size()
	if t.waiting = append(t.waiting, e); len(t.waiting) == 1 {
		t.due.Raise()
	}
}

func (t *Tracer) run(ctx context.Context) {
	defer close(t.stopped)
	defer t.abort()
	for last := false; !last; {
		select {
		case <-t.due:
			t.due.Wait(ctx, linger) // Shutdown cuts this short
		case <-ctx.Done():
		}
		t.mu.Lock()
		t.closed = t.closed || ctx.Err() != nil
		entries, overflowed := t.waiting, t.overflowed
		t.waiting, t.overflowed, last = nil, false, t.closed
		t.mu.Unlock()
		if overflowed {
			t.instance.Report(errBufferFull)
		}
		t.send(ctx, entries)
	}
	_ = t.producer.Shutdown(ctx) // every send has had its outcome
}

// send stores entries, and then frees their part of the buffer.
func (t *Tracer) send(ctx context.Context, entries []entry) {
	messages, records := pack(t.topic, entries)
	results, err := t.producer.SendBatch(ctx, messages)
	if err != nil {
		t.instance.ReportUnlessDone(ctx, fmt.Errorf("rocketmq: sending the trace to %s: %w", t.topic, err))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for index, count := range records {
		if results != nil && results[index].OffsetID != "" {
			t.stats.Stored += count
		} else {
			t.stats.Failed += count
		}
	}
	for _, e := range entries {
		t.held -= e.size()
	}
}
