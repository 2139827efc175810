package trace

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/producer"
)

// Producer returns the option that traces a producer's sends and the verdicts
// on its transactions.
func (t *Tracer) Producer() producer.Option {
	return both(producer.WithMiddleware(t.traceSend), producer.WithDecisionHook(t.traceDecision))
}

// both joins two options whose settings cannot be named here.
func both[Option ~func(Settings) error, Settings any](first, second Option) Option {
	return func(s Settings) error { return errors.Join(first(s), second(s)) }
}

func (t *Tracer) traceSend(_ context.Context, out *producer.Outgoing) error {
	began := time.Now()
	out.OnDone(func(result producer.Result, err error) {
		m := &out.Message
		if result.ID == "" {
			return // refused before it had an id to be found by
		}
		r := protocol.TraceRecord{
			Kind: protocol.TracePub, At: began, Cost: time.Since(began), Outcome: outcomeOf(err), Region: result.Region, Group: out.Group,
			Topic: m.Topic, Tag: m.Tag, Keys: strings.Join(m.Keys, " "), ID: result.ID, OffsetID: result.OffsetID, BodySize: len(m.Body),
		}
		if out.Kind == producer.KindTransaction {
			r.Type = protocol.TracedHalf
		} else if m.DelayLevel > 0 || !m.DeliverAt.IsZero() {
			r.Type = protocol.TracedDelayed
		}
		t.add(&r)
	})
	return nil
}

func (t *Tracer) traceDecision(d producer.Decision) {
	t.add(&protocol.TraceRecord{
		Kind: protocol.TraceEndTransaction, At: time.Now(), Group: d.Group, FromCheck: d.FromCheck,
		Topic: d.Topic, Tag: d.Tag, Keys: strings.Join(d.Keys, " "), ID: d.ID, OffsetID: d.OffsetID,
		Decision: map[producer.Verdict]protocol.SysFlag{producer.Commit: protocol.FlagCommit, producer.Rollback: protocol.FlagRollback}[d.Verdict],
	})
}

// Consumer returns the option that traces a push or POP consumer's deliveries.
func (t *Tracer) Consumer() consumer.Option {
	return consumer.WithMiddleware(func(next consumer.BatchHandler) consumer.BatchHandler {
		return func(ctx context.Context, ds []*consumer.Delivery) error {
			t.Follow(ds...)
			return next(ctx, ds)
		}
	})
}

// Follow traces deliveries from now until each is acknowledged or fails. It is
// for a pull consumer, which has no middleware: call it with each poll's result.
func (t *Tracer) Follow(ds ...*consumer.Delivery) {
	began := time.Now()
	for _, d := range ds {
		if d.Topic == t.topic {
			continue // reading the trace would write more of it, without end
		}
		r := protocol.TraceRecord{
			Kind: protocol.TraceSubBefore, At: began, Region: d.Property(protocol.PropRegion), Group: d.Group(),
			ID: d.ID, Keys: d.Property(protocol.PropKeys), Retries: d.Retries, RequestID: t.newRequestID(began),
		}
		t.add(&r)
		d.OnFinish(func(err error) {
			r.Kind, r.At, r.Cost, r.Outcome = protocol.TraceSubAfter, time.Now(), time.Since(began), outcomeOf(err)
			t.add(&r)
		})
	}
}

func (t *Tracer) newRequestID(now time.Time) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requestIDs.SetTime(now)
	return t.requestIDs.Next()
}

func outcomeOf(err error) protocol.TraceOutcome {
	switch _, panicked := errors.AsType[*rocketmq.PanicError](err); {
	case err == nil:
		return protocol.TraceSucceeded
	case panicked:
		return protocol.TracePanicked
	case errors.Is(err, consumer.ErrAckDeadline):
		return protocol.TraceTimedOut
	}
	return protocol.TraceFailed
}
