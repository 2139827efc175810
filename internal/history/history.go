// Package history checks what producers and consumers did against the library's
// guarantees. A harness tells it what happens, and asks [History.Check] at the end.
//
// A message costs 9 bytes, and 2 more per group. Events cost constant time, and
// Check is linear. All methods are safe for concurrent use. Events may arrive
// late, from other processes for instance, as long as causes come before their
// effects: the end of a delivery before the commit that passes it.
package history

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/rocketmq/rocketmq"
)

// Message numbers the messages from 1, in the order of [History.Send]. A harness
// puts it in the body.
type Message uint32

// Key stands for a sharding key. Zero is none.
type Key uint32

// Place is where one copy of a message is stored.
type Place struct {
	Queue  rocketmq.Queue
	Offset int64
}

func (p Place) String() string { return fmt.Sprintf("%s:%d", p.Queue, p.Offset) }

type outcome uint8

const (
	pending outcome = iota
	stored
	failed
	notStored
)

// History is the record of one topic. The zero value is ready for use.
type History struct {
	mu       sync.Mutex
	keys     column[Key]     // by message
	outcomes column[outcome] // by message
	copies   map[rocketmq.Queue]*column[Message]
	groups   []*Group

	disturbances             int // in progress
	everDisturbed, resharded bool

	found      findings
	transcript transcript
}

// column is a list that grows to hold any index, and reads as zero beyond its end.
type column[T any] []T

func (c *column[T]) at(index int64) *T {
	if missing := int(index) + 1 - len(*c); missing > 0 {
		*c = append(*c, make([]T, missing)...)
	}
	return &(*c)[index]
}

func (c *column[T]) get(index int64) (value T) {
	if c != nil && index < int64(len(*c)) {
		return (*c)[index]
	}
	return value
}

func (h *History) lock() (unlock func()) {
	h.mu.Lock()
	return h.mu.Unlock
}

// Send numbers a message that is about to be sent. The messages of one key must
// reach the producer in this order.
func (h *History) Send(key Key) Message {
	defer h.lock()()
	m := int64(max(len(h.keys), 1))
	*h.keys.at(m), *h.outcomes.at(m) = key, pending
	return Message(m)
}

// Stored says that the producer reported m as stored. A negative offset means that it did not say where.
func (h *History) Stored(m Message, at Place) {
	defer h.lock()()
	h.transcript.add(event{who: "producer", what: "stored", message: m, place: at})
	if h.conclude(m, stored); at.Offset >= 0 {
		h.noteCopy(m, at)
	}
}

// Failed says that the producer reported an error, or died. m may still have been stored.
func (h *History) Failed(m Message, cause error) {
	defer h.lock()()
	h.transcript.note("producer fails #%d: %v", m, cause)
	h.conclude(m, failed)
}

// NotStored is like Failed, for an error which says that no broker has m.
func (h *History) NotStored(m Message, cause error) {
	defer h.lock()()
	h.transcript.note("producer gives up #%d: %v", m, cause)
	h.conclude(m, notStored)
}

func (h *History) conclude(m Message, o outcome) {
	if h.outcomes[m] != pending {
		h.found.add(NoLoss, "the send of #%d has two outcomes", m)
	}
	h.outcomes[m] = o
}

// Copy says that m was found in a queue of the topic. Stored and [Group.Delivered] imply it.
func (h *History) Copy(m Message, at Place) {
	defer h.lock()()
	h.noteCopy(m, at)
}

func (h *History) noteCopy(m Message, at Place) {
	copies := h.copies[at.Queue]
	if copies == nil {
		if copies = new(column[Message]); h.copies == nil {
			h.copies = make(map[rocketmq.Queue]*column[Message])
		}
		h.copies[at.Queue] = copies
	}
	known := copies.at(at.Offset)
	if *known != 0 && *known != m {
		h.found.add(NoLoss, "%s is said to hold both #%d and #%d", at, *known, m)
	}
	*known = m
}

// Disturb begins a time in which repeats are in order: a crash, a fault or a
// reset. What was delivered before calm is called may come again at any time.
func (h *History) Disturb() (calm func()) {
	defer h.lock()()
	h.disturbances++
	h.everDisturbed = true
	return sync.OnceFunc(func() {
		defer h.lock()()
		h.disturbances--
		for _, g := range h.groups {
			for _, q := range g.queues {
				q.mayRepeatBelow = int64(len(q.marks))
			}
		}
	})
}

// Resharded says that the number of queues has changed, so that keys may move.
func (h *History) Resharded() {
	defer h.lock()()
	h.resharded = true
}

// Measured checks a reading of memory, goroutines or connections. The limit
// after everything has been closed is the reading from before the start.
func (h *History) Measured(what string, value, limit int) {
	defer h.lock()()
	if value > limit {
		h.transcript.note("%s: %d, above %d", what, value, limit)
		h.found.add(Bounded, "%s: %d, above the limit of %d", what, value, limit)
	}
}

// Stuck says that something did not end although the faults had.
func (h *History) Stuck(format string, args ...any) { h.Broke(Drains, format, args...) }

// Broke records a violation that only the harness can see.
func (h *History) Broke(rule Rule, format string, args ...any) {
	defer h.lock()()
	h.transcript.note(format, args...)
	h.found.add(rule, format, args...)
}

// Check returns the broken rules, with the first few cases of each. It is for
// the end, when faults have stopped and the groups have had time to drain.
func (h *History) Check() Violations {
	defer h.lock()()
	found := h.found.clone()
	for m, o := range h.outcomes {
		if m > 0 && o == pending {
			found.add(Drains, "the send of #%d has no outcome", m)
		}
	}
	h.checkCopies(&found)
	for _, g := range h.groups {
		g.check(&found)
	}
	return found.list
}

// checkCopies looks at the order in which brokers hold the messages that were reported as stored.
func (h *History) checkCopies(found *findings) {
	type latest struct {
		message Message
		queue   int
	}
	seen, byKey := make([]bool, len(h.keys)), make(map[Key]latest)
	queues := slices.SortedFunc(maps.Keys(h.copies), rocketmq.Queue.Compare)
	for index, q := range queues {
		for offset, m := range *h.copies[q] {
			at, key := Place{q, int64(offset)}, h.keys.get(int64(m))
			if h.outcomes.get(int64(m)) == notStored {
				found.add(NoRepeats, "#%d is at %s, but its sender was told that it can safely be sent again", m, at)
			}
			if h.outcomes.get(int64(m)) != stored {
				continue
			}
			if seen[m] && !h.everDisturbed {
				found.add(NoRepeats, "#%d was stored again at %s, without any fault", m, at)
			}
			if seen[m] {
				continue
			}
			if seen[m] = true; key == 0 {
				continue
			}
			switch last := byKey[key]; {
			case last.queue == index && last.message > m:
				found.add(InOrder, "key %d: the first copy of #%d, at %s, follows #%d", key, m, at, last.message)
			case last.queue != index && last.message != 0 && !h.resharded:
				found.add(InOrder, "key %d is in both %s and %s", key, queues[last.queue], q)
			}
			byKey[key] = latest{m, index}
		}
	}
}
