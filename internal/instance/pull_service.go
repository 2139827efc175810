package instance

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	// A broker parks a pull for longPoll and looks for expired ones every 5 s.
	longPoll        = 15 * time.Second
	longPollTimeout = longPoll + 10*time.Second
	// backlogPullTimeout outlasts the 5 s that a pull may wait in a broker's queue.
	backlogPullTimeout = 10 * time.Second

	// readAheadBudget bounds what all queues together have asked for beyond
	// their next range, in bytes.
	readAheadBudget = 64 << 20
	// fullRecheck is how often a paused puller looks for room that nobody told it of.
	fullRecheck = 100 * time.Millisecond
	// fruitlessPause keeps a broker that neither delivers nor parks from causing a busy loop.
	fruitlessPause = 100 * time.Millisecond
	// shunFor is how long a server that failed is not returned to while another has messages.
	shunFor = time.Minute
)

// PullSink takes the messages of one queue, in order and without gaps.
type PullSink interface {
	// Room returns how much more the sink can take. Zero messages pauses
	// pulling, and then the sink calls [Puller.Wake] when that changes.
	Room() (messages, bytes int)
	// Accept is offered all messages below next that it has not seen, and the
	// queue's end. It returns how many it took: at least one, if there are any.
	// The slice is reused.
	Accept(messages []protocol.Stored, next, end int64) (taken int)
}

// PullMessageService fetches messages for all consumers of an instance.
type PullMessageService struct {
	instance *Instance
	budget   *semaphore.Weighted
}

func newPullMessageService(i *Instance) *PullMessageService {
	return &PullMessageService{instance: i, budget: semaphore.NewWeighted(readAheadBudget)}
}

// Puller reads one queue: with a long poll at its end, and with several ranges
// in flight in a backlog.
type Puller struct {
	service *PullMessageService
	pull    protocol.Pull
	wake    Signal

	mu    sync.Mutex
	inbox []arrival

	// The rest belongs to the goroutine in Run.
	plan     readAhead
	side     string // names its own connection, if it needs one
	brokerID int64
	failedID int64
	failedAt time.Time
	backoff  Backoff
	resumeAt time.Time
	arrived  []arrival
	messages []protocol.Stored
}

// arrival is the outcome of one request.
type arrival struct {
	span   *span
	addr   string
	answer *remoting.Command
	err    error
}

// NewPuller returns a puller for q that does nothing until it is run.
func (s *PullMessageService) NewPuller(group string, q rocketmq.Queue, subscription *protocol.Subscription) *Puller {
	return &Puller{
		service: s,
		pull:    protocol.Pull{Group: group, Queue: q, Subscription: subscription},
		wake:    NewSignal(),
		plan:    readAhead{budget: s.budget},
		backoff: Reconnecting(),
	}
}

// Wake tells the puller that its sink has room again.
func (p *Puller) Wake() { p.wake.Raise() }

// Run feeds sink from offset on, until ctx ends or the broker says that the
// group must go on elsewhere in the queue. It may be called again afterwards.
func (p *Puller) Run(ctx context.Context, offset int64, sink PullSink) (movedTo int64, moved bool) {
	if p.service.instance.Proxied() {
		// The proxy drops the answers for a connection that is still writing a large one.
		p.side, p.plan.oneAtATime = p.pull.Group+" "+p.pull.Queue.String(), true
	}
	p.plan.restart(offset)
	defer p.plan.abandon()
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for done := ctx.Done(); ; {
		p.mu.Lock()
		p.arrived, p.inbox = p.inbox, p.arrived[:0]
		p.mu.Unlock()
		for _, a := range p.arrived {
			if to, ok := p.receive(a); ok {
				movedTo, moved = to, true
				p.plan.abandon()
			}
		}
		if clear(p.arrived); moved {
			return movedTo, true
		}

		var recheck <-chan time.Time
		if pause := p.advance(ctx, sink); pause > 0 {
			timer.Reset(pause)
			recheck = timer.C
		}
		select {
		case <-p.wake:
		case <-recheck:
		case <-done:
			return 0, false
		}
	}
}

// advance feeds the sink and sends the requests that are due. It returns when
// to look again if nothing arrives, or zero for never.
func (p *Puller) advance(ctx context.Context, sink PullSink) time.Duration {
	messages, bytes := sink.Room()
	for s := p.plan.ready(); s != nil && messages > 0; s = p.plan.ready() {
		p.feed(s, sink)
		messages, bytes = sink.Room()
	}
	if messages <= 0 {
		return fullRecheck
	}
	if pause := time.Until(p.resumeAt); pause > 0 {
		return pause
	}
	for s := range p.plan.wanted(messages, bytes) {
		if err := p.request(ctx, s); err != nil {
			p.plan.drop(s)
			if ctx.Err() == nil {
				p.fail(err)
			}
			return max(time.Until(p.resumeAt), 1)
		}
	}
	return 0
}

// feed offers the unseen part of an answer to the sink.
func (p *Puller) feed(s *span, sink PullSink) {
	all, err := protocol.AppendStored(p.messages[:0], s.body)
	p.messages = all
	defer clear(all)
	unseen, next := all, s.to
	for i := range all {
		if all[i].Offset += s.offsetDelta; all[i].Offset < p.plan.next {
			unseen = all[i+1:]
		}
	}
	if len(unseen) > 0 && (err != nil || unseen[len(unseen)-1].Offset >= next) {
		next = unseen[len(unseen)-1].Offset + 1
	} else if err != nil {
		next = p.plan.next
	}
	if taken := sink.Accept(unseen, next, p.plan.end); taken < len(unseen) {
		next = unseen[taken].Offset
	}
	p.plan.next = next
	if err != nil {
		// What follows the damage cannot be located, so it is asked for again, never skipped.
		p.plan.drop(s)
		p.fail(err)
	}
}

func (p *Puller) request(ctx context.Context, s *span) error {
	i := p.service.instance
	broker := i.BrokerOf(p.pull.Queue)
	addr := broker.Addr(p.brokerID)
	if addr == "" {
		return rocketmq.ErrNoBroker
	}
	conn, err := i.Remoting.SideConn(ctx, addr, p.side)
	if err != nil {
		return err
	}
	pull, timeout := p.pull, backlogPullTimeout
	pull.Offset, pull.Count = s.from, s.count
	// A replica takes seconds to follow a master that has come back, and a pull
	// parked there would miss that. Unparked, it ends in a fruitless pause.
	if s.alone {
		if s.sentAt = time.Now(); addr == broker.Addrs[protocol.MasterID] {
			pull.Suspend, timeout = longPoll, longPollTimeout
		}
	}
	return conn.Go(pull.Command(), timeout, func(answer *remoting.Command, err error) {
		i.Dismissed(conn, answer)
		p.mu.Lock()
		p.inbox = append(p.inbox, arrival{s, addr, answer, err})
		p.mu.Unlock()
		p.wake.Raise()
	})
}

// receive takes in one outcome, and reports whether it moves the group's offset.
func (p *Puller) receive(a arrival) (movedTo int64, moved bool) {
	s, err := a.span, a.err
	var answer protocol.PullAnswer
	if err == nil {
		answer, err = protocol.ParsePull(a.answer, a.addr)
	}
	switch {
	case err == nil && answer.Reset:
		// The broker says so only once, in whichever pull comes next.
		return answer.Next, true
	case s.dropped:
		return 0, false
	case err != nil:
		p.plan.drop(s)
		p.fail(err)
		return 0, false
	}
	p.backoff.Reset()
	// Servers go on suggesting a dead one, and each try costs a pause or a timeout.
	if answer.SuggestedBroker != p.failedID || answer.Status != rocketmq.CodeSuccess || time.Since(p.failedAt) > shunFor {
		p.brokerID = answer.SuggestedBroker
	}

	if answer.Status == rocketmq.CodePullOffsetMoved {
		if s.from != p.plan.next {
			// The offset was a guess. The head of the queue will tell.
			p.plan.restart(p.plan.next)
			return 0, false
		}
		p.service.instance.Report(fmt.Errorf("rocketmq: %s holds offsets %d to %d, so group %s moves from %d to %d",
			p.pull.Queue, answer.Min, answer.Max, p.pull.Group, s.from, answer.Next))
		if answer.Next < s.from {
			return answer.Next, true
		}
		// Messages have expired. Those already fetched are still good.
	}
	if !p.plan.answered(s, answer) && (!s.alone || time.Since(s.sentAt) < fruitlessPause) {
		p.resumeAt = time.Now().Add(fruitlessPause)
	}
	return 0, false
}

func (p *Puller) fail(err error) {
	if time.Now().Before(p.resumeAt) {
		return // the ranges in flight all fail together
	}
	i, q := p.service.instance, p.pull.Queue
	p.resumeAt = time.Now().Add(p.backoff.Next())
	i.Report(fmt.Errorf("rocketmq: pulling %s from %s for %s: %w", q.Topic, q.Broker, p.pull.Group, err))
	i.RouteIsStale(q.Topic)

	// Alternate between the master and a replica until one of them works.
	p.failedID, p.failedAt, p.brokerID = p.brokerID, time.Now(), protocol.MasterID
	for id := range i.BrokerOf(q).Addrs {
		if p.failedID == protocol.MasterID && id != protocol.MasterID {
			p.brokerID = id
		}
	}
}

// LateReset returns the offset of a reset that arrived after Run had ended.
func (p *Puller) LateReset() (offset int64, reset bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, a := range p.inbox {
		if a.err != nil {
			continue
		}
		if answer, err := protocol.ParsePull(a.answer, a.addr); err == nil && answer.Reset {
			offset, reset = answer.Next, true
		}
	}
	return offset, reset
}
