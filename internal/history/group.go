package history

import (
	"slices"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Order is what a group promises to keep in sequence.
type Order uint8

// The orders, with the values that package consumer gives them.
const (
	Unordered Order = iota
	ByQueue
	ByKey
)

// Group is a reader that must get every message: a consumer group, or one broadcast consumer.
type Group struct {
	history *History
	name    string
	order   Order
	fates   column[fate] // by message
	queues  map[rocketmq.Queue]*progress
	totals  Totals
}

// Totals counts a group's deliveries.
type Totals struct {
	// Repeats are the deliveries of a copy that was open or finished, excused or not.
	Deliveries, Repeats int64
}

// Delivery is one message in a handler's call.
type Delivery struct {
	Message Message
	Place
}

type fate uint8

const (
	acknowledged fate = 1 << iota
	deadLettered
	filteredOut
)

// mark is what has happened to one copy.
type mark uint8

const (
	delivered mark = 1 << iota
	open
	finished
	// overrun says that a commit passed the copy before it was finished.
	overrun
)

// progress is a group's way through one queue.
type progress struct {
	marks column[mark] // by offset
	lanes map[Key]*lane
	// The offsets below these are expired or reset past, passed by a commit, and free to repeat.
	skippedBelow, committedBelow, mayRepeatBelow int64
}

// lane is a sequence that an ordered group must keep.
type lane struct {
	next       int64   // after the highest offset delivered
	unfinished []int64 // delivered, and perhaps finished since
	batch      int64   // the last that had a part of it
}

// Group adds a reader.
func (h *History) Group(name string, order Order) *Group {
	defer h.lock()()
	g := &Group{history: h, name: name, order: order, queues: make(map[rocketmq.Queue]*progress)}
	h.groups = append(h.groups, g)
	return g
}

func (g *Group) progress(q rocketmq.Queue) *progress {
	p := g.queues[q]
	if p == nil {
		p = &progress{lanes: make(map[Key]*lane)}
		g.queues[q] = p
	}
	return p
}

func (p *progress) isFinished(offset int64) bool {
	return offset < p.skippedBelow || p.marks.get(offset)&finished != 0
}

// Delivered says that a member's handler was called with a batch, or with one message.
func (g *Group) Delivered(member string, batch ...Delivery) {
	h := g.history
	defer h.lock()()
	number := g.totals.Deliveries + 1
	for _, d := range batch {
		h.transcript.add(event{who: member, what: "gets", message: d.Message, place: d.Place})
		if d.Message == 0 || int(d.Message) >= len(h.keys) {
			h.found.add(NoLoss, "%s got #%d from %s, which nobody sent", member, d.Message, d.Place)
			continue
		}
		g.totals.Deliveries++
		p := g.progress(d.Queue)
		was := p.marks.get(d.Offset)
		if was&(open|finished) != 0 {
			if g.totals.Repeats++; h.disturbances == 0 && d.Offset >= p.mayRepeatBelow {
				h.found.add(NoRepeats, "%s got #%d from %s again, without any fault", member, d.Message, d.Place)
			}
		}
		*p.marks.at(d.Offset) |= delivered | open
		if strings.HasPrefix(d.Queue.Topic, protocol.RetryPrefix) {
			continue
		}
		if h.noteCopy(d.Message, d.Place); g.order != Unordered {
			g.checkOrder(member, d, number, was)
		}
	}
}

// checkOrder holds across crashes and lost locks too, since whoever takes a
// queue over starts at or before its oldest unfinished message.
func (g *Group) checkOrder(member string, d Delivery, batch int64, was mark) {
	h, p := g.history, g.queues[d.Queue]
	var key Key
	if g.order == ByKey {
		key = h.keys[d.Message]
	}
	l := p.lanes[key]
	if l == nil {
		l = new(lane)
		p.lanes[key] = l
	}
	if l.batch != batch {
		l.batch, l.unfinished = batch, slices.DeleteFunc(l.unfinished, p.isFinished)
		if len(l.unfinished) > 0 && l.unfinished[0] < d.Offset {
			h.found.add(InOrder, "%s got #%d from %s before offset %d was finished", member, d.Message, d.Place, l.unfinished[0])
		}
	}
	if was&delivered == 0 && d.Offset >= p.skippedBelow {
		if d.Offset < l.next {
			h.found.add(InOrder, "%s got #%d from %s only after offset %d", member, d.Message, d.Place, l.next-1)
		}
		l.next, l.unfinished = max(l.next, d.Offset+1), append(l.unfinished, d.Offset)
	}
}

// Acked says that the application has done its work. It must come before the library hears of that.
func (g *Group) Acked(member string, d Delivery) {
	defer g.history.lock()()
	g.end(member, "acks", d, finished)
	*g.fates.at(int64(d.Message)) |= acknowledged
}

// Refused says that a delivery has failed, so that it may come again.
func (g *Group) Refused(member string, d Delivery) {
	defer g.history.lock()()
	g.end(member, "refuses", d, 0)
}

// Kept says that a broker has stored a refused delivery for a retry or as a dead
// letter, so that commits may pass it. A harness that cannot see that happen
// calls it after Refused, and leaves it to the rule [NoLoss].
func (g *Group) Kept(d Delivery) {
	defer g.history.lock()()
	g.end("broker", "keeps", d, finished)
}

func (g *Group) end(who, what string, d Delivery, with mark) {
	g.history.transcript.add(event{who: who, what: what, message: d.Message, place: d.Place})
	m := g.progress(d.Queue).marks.at(d.Offset)
	*m = *m&^open | with
}

// DeadLettered says that m was found among the group's dead letters.
func (g *Group) DeadLettered(m Message) { g.excuse(m, deadLettered) }

// FilteredOut says that m does not pass the group's filter.
func (g *Group) FilteredOut(m Message) { g.excuse(m, filteredOut) }

func (g *Group) excuse(m Message, why fate) {
	defer g.history.lock()()
	*g.fates.at(int64(m)) |= why
}

// Skipped says that the group need not read a queue below an offset, because
// those messages have expired or an operator has reset the group past them.
func (g *Group) Skipped(below Place) {
	defer g.history.lock()()
	g.history.transcript.add(event{who: g.name, what: "may skip to", place: below})
	p := g.progress(below.Queue)
	p.skippedBelow = max(p.skippedBelow, below.Offset)
}

// farthestCommit is how far beyond all known copies a commit is followed.
const farthestCommit = 1 << 24

// Committed says that the group has committed an offset.
func (g *Group) Committed(next Place) {
	h := g.history
	defer h.lock()()
	h.transcript.add(event{who: g.name, what: "commits", place: next})
	p := g.progress(next.Queue)
	from := max(p.committedBelow, p.skippedBelow)
	if next.Offset < 0 || next.Offset > max(from, int64(len(p.marks)))+farthestCommit {
		h.found.add(SafeCommits, "%s committed %s", g.name, next)
		return
	}
	// Whether a copy was filtered out may not be known yet, so Check has the last word.
	for offset := from; offset < next.Offset; offset++ {
		if !p.isFinished(offset) {
			*p.marks.at(offset) |= overrun
		}
	}
	p.committedBelow = max(from, next.Offset)
}

// Rests says where a queue's committed offset and its end came to rest.
func (g *Group) Rests(committed Place, end int64) {
	if committed.Offset != end {
		g.history.Stuck("%s rests at %s, but the queue ends at %d", g.name, committed, end)
	}
}

// Totals returns the counts so far.
func (g *Group) Totals() Totals {
	defer g.history.lock()()
	return g.totals
}

// Missing counts the stored messages that the group still has to finish. It takes linear time.
func (g *Group) Missing() (count int) {
	defer g.history.lock()()
	for range g.missing {
		count++
	}
	return count
}

func (g *Group) missing(yield func(Message) bool) {
	h := g.history
	skipped := make([]bool, len(h.keys))
	for q, p := range g.queues {
		if copies := h.copies[q]; copies != nil {
			for _, m := range (*copies)[:min(p.skippedBelow, int64(len(*copies)))] {
				skipped[m] = true
			}
		}
	}
	for m, o := range h.outcomes {
		if o == stored && g.fates.get(int64(m)) == 0 && !skipped[m] && !yield(Message(m)) {
			return
		}
	}
}

func (g *Group) check(found *findings) {
	for m := range g.missing {
		found.add(NoLoss, "#%d was reported as stored, but %s never finished it", m, g.name)
	}
	for q, p := range g.queues {
		for offset, marks := range p.marks {
			if marks&overrun == 0 {
				continue
			}
			if m := g.history.copies[q].get(int64(offset)); g.fates.get(int64(m))&filteredOut == 0 {
				found.add(SafeCommits, "a commit of %s passed %s (#%d) before it was finished", g.name, Place{q, int64(offset)}, m)
			}
		}
	}
}
