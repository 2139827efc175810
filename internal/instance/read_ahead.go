package instance

import (
	"iter"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rocketmq/rocketmq/internal/protocol"
)

const (
	// usualPullCount and usualPullBytes are a broker's default caps on one answer.
	usualPullCount = 32
	usualPullBytes = 256 << 10
	// probePullCount finds out whether a broker has been set up to give more.
	probePullCount = 256
	// maxSpans bounds one queue's ranges, in flight or waiting for their turn.
	maxSpans = 32
)

// span is a range of offsets that has been asked for.
type span struct {
	// to is a guess until the span is answered. An answer can be shorter,
	// because of the broker's caps, or longer, because of a filter.
	from, to int64
	count    int
	// alone marks a request made while no other was open, which may be parked.
	alone    bool
	sentAt   time.Time
	reserved int64 // of the shared budget

	answered, dropped bool
	body              []byte
	offsetDelta       int64
}

// readAhead decides which ranges of a queue to ask for, and puts the answers
// back in order. It does no I/O.
type readAhead struct {
	budget *semaphore.Weighted
	// oneAtATime turns reading ahead off.
	oneAtATime bool
	// next is the first offset that the sink has not had, and end is the queue's
	// end as last reported. Only a lone request may go beyond it.
	next, end int64
	spans     []*span // by from

	// What a full answer is expected to hold: offsets, messages and bytes.
	stride int64
	count  int
	bytes  int
}

func (r *readAhead) restart(offset int64) {
	r.abandon()
	r.next, r.end = offset, offset
}

// abandon gives up every span.
func (r *readAhead) abandon() {
	for len(r.spans) > 0 {
		r.drop(r.spans[len(r.spans)-1])
	}
}

func (r *readAhead) drop(s *span) {
	if at := slices.Index(r.spans, s); at >= 0 {
		r.spans = slices.Delete(r.spans, at, at+1)
		s.dropped, s.body = true, nil
		if s.reserved > 0 {
			r.budget.Release(s.reserved)
		}
	}
}

// ready returns an answered span that holds the next offset, or nil.
func (r *readAhead) ready() *span {
	for at := 0; at < len(r.spans) && r.spans[at].from <= r.next; {
		switch s := r.spans[at]; {
		case !s.answered:
			at++
		case s.to > r.next:
			return s
		default:
			r.drop(s)
		}
	}
	return nil
}

// answered records an answer, and reports whether it covers anything.
func (r *readAhead) answered(s *span, answer protocol.PullAnswer) bool {
	covered := answer.Next - s.from
	if covered <= 0 {
		r.drop(s)
		r.end = min(r.end, s.from) // a replica can be behind its master
		return false
	}
	s.answered, s.to, s.body, s.offsetDelta = true, answer.Next, answer.Body, answer.OffsetDelta
	r.end = max(r.end, answer.Max)
	// An answer that the queue's end or a small count cut short teaches nothing.
	if cutShort := answer.Next >= answer.Max || s.count < r.count && covered >= int64(s.count); !cutShort && s.from >= answer.Min {
		r.learn(s, covered)
	}
	return true
}

func (r *readAhead) learn(s *span, covered int64) {
	r.bytes = len(s.body)
	switch {
	case s.alone:
		r.stride, r.count = covered, usualPullCount
		if messages, _ := protocol.AppendStored(nil, s.body); len(messages) > usualPullCount {
			r.count = min(len(messages), s.count)
		}
	case covered < r.stride:
		// A gap costs a round trip and an overlap only bytes, so shrink faster than grow.
		r.stride -= (r.stride - covered + 1) / 2
	case covered > r.stride:
		r.stride += (covered - r.stride + 7) / 8
	}
}

// wanted yields new spans to request, given the sink's room. The range at next
// is always granted, since everything behind it waits for it.
func (r *readAhead) wanted(roomMessages, roomBytes int) iter.Seq[*span] {
	return func(yield func(*span) bool) {
		if len(r.spans) == 0 && (r.oneAtATime || r.stride == 0 || r.next+r.stride >= r.end || roomMessages < r.count) {
			// The answer's length is unknown, so nothing can be asked for behind it.
			s := &span{from: r.next, to: r.next + 1, count: min(roomMessages, probePullCount), alone: true}
			r.spans = append(r.spans, s)
			yield(s)
			return
		}
		for _, s := range r.spans {
			if s.alone {
				return
			}
			roomMessages -= s.count
			roomBytes -= r.bytes
		}
		for at, cursor := 0, r.next; ; at++ {
			if at < len(r.spans) && r.spans[at].from <= cursor {
				cursor = max(cursor, r.spans[at].to)
				continue
			}
			s := &span{from: cursor, to: cursor + r.stride, count: r.count}
			if at < len(r.spans) && r.spans[at].from < s.to {
				s.to = r.spans[at].from
				s.count = int(min(int64(s.count), s.to-s.from))
			}
			if cursor >= r.end && (cursor > r.next || at == len(r.spans)) {
				return
			}
			if cursor > r.next && !r.reserve(s, roomMessages, roomBytes) {
				return
			}
			r.spans = slices.Insert(r.spans, at, s)
			roomMessages, roomBytes, cursor = roomMessages-s.count, roomBytes-r.bytes, s.to
			if !yield(s) {
				return
			}
		}
	}
}

func (r *readAhead) reserve(s *span, roomMessages, roomBytes int) bool {
	cost := int64(max(r.bytes, usualPullBytes))
	if len(r.spans) >= maxSpans || roomMessages < s.count || roomBytes < r.bytes || !r.budget.TryAcquire(cost) {
		return false
	}
	s.reserved = cost
	return true
}
