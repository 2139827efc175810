package producer

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	// maxDoubts bounds the copies that one send can leave behind.
	maxDoubts = 3
	// misroutedPause is how long a broker that denies having a topic is avoided for it.
	misroutedPause = time.Second
)

// finding is what an attempt's end says about its batch.
type finding uint8

const (
	stored finding = iota
	// refused is not stored, and no attempt will do better.
	refused
	// illegal is refused, perhaps because of one message or the batch's size.
	illegal
	wrongType
	// busy, goAway, misrouted and unsent are not stored, and worth another attempt.
	busy
	goAway
	misrouted
	unsent
	// faulted and unanswered may be stored.
	faulted
	unanswered
)

func judge(addr string, answer *remoting.Command, err error) (outcome, finding) {
	switch {
	case err == nil:
	case !errors.Is(err, remoting.ErrNotSent):
		return outcome{err: err}, unanswered
	case errors.Is(err, rocketmq.ErrUnsupported), errors.Is(err, rocketmq.ErrAccessDenied), errors.Is(err, rocketmq.ErrInvalid),
		errors.Is(err, rocketmq.ErrClosed), errors.Is(err, remoting.ErrBadFrame):
		return outcome{err: err}, refused
	default:
		return outcome{err: err}, unsent
	}

	err = answer.Err(addr)
	switch status := answer.Status(); {
	case protocol.IsUnconfirmed(status):
		err = fmt.Errorf("%w: %w", ErrUnconfirmed, err)
	case status != rocketmq.CodeSuccess:
		if strings.Contains(answer.Remark, "timer message is not enabled") {
			return outcome{err: fmt.Errorf("%w: %w", rocketmq.ErrUnsupported, err)}, refused
		}
		if isTypeRefusal(answer.Remark) {
			return outcome{err: fmt.Errorf("%w: %w", ErrMessageType, err)}, wrongType
		}
		return outcome{err: err}, judgeRefusal(status, answer.Remark, err)
	}
	receipt, parseErr := protocol.ParseReceipt(answer)
	if parseErr != nil {
		return outcome{err: errors.Join(answer.Err(addr), fmt.Errorf("rocketmq: the answer of %s: %w", addr, parseErr))}, faulted
	}
	return outcome{stored: true, receipt: receipt, err: err}, stored
}

func judgeRefusal(code rocketmq.Code, remark string, err error) finding {
	says := func(text string) bool { return strings.Contains(remark, text) }
	switch {
	case errors.Is(err, rocketmq.ErrAccessDenied):
		return refused
	case code == rocketmq.CodeGoAway:
		return goAway
	case code == rocketmq.CodeTopicNotFound, code == rocketmq.CodeWrongBroker, says("request queueId["):
		return misrouted
	case says("[PC_SYNCHRONIZED]"):
		return faulted // which is also how DLedger reports a quorum that came too late
	case code == rocketmq.CodeBusy, code == rocketmq.CodeNotWritable, code == rocketmq.CodeFlowControl,
		says("under flow control"), says("replicas not enough"), says("create mapped file failed"):
		return busy
	case code == rocketmq.CodeMessageIllegal, code == rocketmq.CodeSystemError && says("size exceeded"):
		return illegal
	case code == rocketmq.CodeSystemError:
		return faulted // a proxy that waited in vain for the broker says no more
	}
	return refused
}

// conclude settles a batch that has landed, or puts it back into its lane. mu is held.
func (p *Producer) conclude(b *batch, o outcome, f finding, now time.Time) {
	l, k := b.lane, b.flight.link
	switch {
	case f == stored:
		l.succeededAt, l.trouble = now, nil
		l.backoff.Reset()
		k.noteStored(b)
		b.flight.broker.noteSuccess(now.Sub(b.flight.since), now)
		if k.state != listed {
			p.instance.RouteIsStale(l.topic.wire)
		}
		p.settle(b, o)
	case f == illegal && len(b.entries) > 1:
		b.attempts--
		l.succeededAt = now // the search for the bad message is progress
		l.waiting.pushFront(b)
		l.waiting.pushFront(p.splitOff(b, len(b.entries)/2))
	case f == wrongType && l.topic.learnKeyRule(b, remarkOf(o.err)):
		b.attempts--
		l.waiting.pushFront(b)
	case f == wrongType && k.state == uncreated:
		p.fail(b, fmt.Errorf("%w: %s, and a proxy creates none", rocketmq.ErrTopicNotFound, l.topic.name))
	case f == refused, f == illegal, f == wrongType:
		p.fail(b, o.err)
	default:
		p.retry(b, o.err, f, now)
	}
}

func remarkOf(err error) string {
	if refusal, ok := errors.AsType[*rocketmq.BrokerError](err); ok {
		return refusal.Remark
	}
	return ""
}

func (p *Producer) retry(b *batch, err error, f finding, now time.Time) {
	l, k, t := b.lane, b.flight.link, b.lane.topic
	b.lastError, l.trouble = err, err
	if f == faulted || f == unanswered {
		b.doubts++
	}
	switch f {
	case misrouted:
		k.misroutedUntil, k.tookKey, k.tookUnindexed = now.Add(misroutedPause), false, false
	case unsent, unanswered:
		b.flight.broker.noteFailure(unreachable, now)
	default:
		b.flight.broker.noteFailure(refusing, now)
	}
	p.instance.RouteIsStale(t.wire)
	if l.ordered() || t.bestHealth(now) > slow {
		l.pause(now)
	}

	if b.attempts > p.retries || b.doubts >= maxDoubts {
		p.fail(b, err)
	} else {
		l.waiting.pushFront(b)
	}
	if f == misrouted && k.state == uncreated && t.route != nil {
		p.applyRoute(t, t.route, []*link{k}) // it does not create topics after all
	}
}
