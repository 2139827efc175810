package consumer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// directLimit leaves time to answer within the 10 s that a broker waits.
const directLimit = 8 * time.Second

var errDirectTimeout = fmt.Errorf("the message was not finished within %v", directLimit)

// consumeDirectly gives one stored record to its handler. That happens in an
// engine of its own, so that Ack, Nack, middleware and contexts work as usual
// while no offset moves and nothing is retried.
func (m *member) consumeDirectly(ctx context.Context, broker string, record []byte) (result protocol.DirectResult, _ error) {
	if m.settings.kind == pullKind {
		return result, errors.New("a pull consumer has no handler")
	}
	if err := m.check(); err != nil {
		return result, err
	}
	records, err := protocol.DecodeRecords(record, broker, m.instance.Namespace)
	if err != nil || len(records) == 0 {
		return result, errors.Join(errors.New("the request holds no readable message"), err)
	}
	topic := records[0].Topic
	var handle BatchHandler
	m.engine.change(func() {
		if f := m.engine.feeds[topic]; f != nil {
			handle = f.handle
		}
	})
	if handle == nil {
		return result, fmt.Errorf("group %s is not subscribed to %s", m.group, topic)
	}

	e := newEngine(m.instance, &settings{kind: pushKind, concurrency: 1})
	e.group = m.engine.group
	e.feeds[topic] = &feed{handle: handle, keepsBatch: true, batchSize: 1}
	began, outcome := time.Now(), make(chan error, 1)
	ctx, cancel := context.WithTimeoutCause(ctx, directLimit, errDirectTimeout)
	defer cancel()
	defer newConsumeService(e).stop(ctx)
	keepFirst := verdictSink(func(v verdict) {
		select {
		case outcome <- v.cause:
		default:
		}
	})
	q := e.newProcessQueue(ctx, keepFirst, records[0].Queue, records[0].Offset)
	defer q.revoke(nil)
	messages, _ := protocol.AppendStored(nil, record)
	in := intake{queue: q, filter: new(All()), decoder: protocol.RecordDecoder{Namespace: m.instance.Namespace}, roomBytes: math.MaxInt}
	in.Accept(messages, 0, 0)
	select {
	case err = <-outcome:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}

	result = protocol.DirectResult{
		Ordered: m.settings.order != Unordered, AutoCommit: true,
		Outcome: protocol.DirectSuccess, Millis: time.Since(began).Milliseconds(),
	}
	if err != nil {
		result.Outcome, result.Remark = protocol.DirectLater, err.Error()
	}
	if _, panicked := errors.AsType[*rocketmq.PanicError](err); panicked {
		result.Outcome = protocol.DirectPanic
	}
	return result, nil
}

// verdictSink is the source of a message that no queue is being read for. It is
// told the verdict, and nothing is retried.
type verdictSink func(verdict)

func (s verdictSink) hasRoom()                     {}
func (s verdictSink) holdsLock() bool              { return true }
func (s verdictSink) ranDry()                      { s(verdict{}) }
func (s verdictSink) store(_ *Delivery, v verdict) { s(v) }
