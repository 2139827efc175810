package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	// popWait is short because a parked pop cannot be withdrawn. Shutdown waits
	// it out, or it would lease messages to a member that has gone.
	popWait = time.Second
	// popTimeoutMargin outlasts the 5 s that a pop may wait in a broker's queue.
	popTimeoutMargin = 10 * time.Second
	maxPopsInFlight  = 4
	// fruitlessPop keeps a broker that neither delivers nor parks from causing a busy loop.
	fruitlessPop = 100 * time.Millisecond
)

// popper reads one queue by POP, as its owner's goroutine. It is the source of
// the queue's process queue.
type popper struct {
	*queueOwner
	settings *settings
	keeper   leaseKeeper
	wake     instance.Signal
	arrivals chan popArrival // has room for every pop in flight

	// pq is changed under engine.mu, by the popper's goroutine.
	pq     *processQueue
	intake *intake
	// waiting is leased messages that there is no room to decode.
	waiting []leasedMessages

	inFlight, asked int // pops, and the messages that they ask for
	backlog         bool
	backoff         instance.Backoff
	resumeAt        time.Time
	// pace is how many messages were finished in the last paceWindow.
	pace, pacedFrom int
	pacedAt         time.Time
}

type leasedMessages struct {
	messages []protocol.Stored
	leases   []lease
}

// popArrival is the outcome of one pop.
type popArrival struct {
	request protocol.Pop
	askedAt time.Time
	addr    string
	answer  *remoting.Command
	err     error
}

// pop reads the queue until it is released, and then settles its leases.
func (o *queueOwner) pop() error {
	m := o.member
	if !o.awaitPoppable() {
		return nil
	}
	p := &popper{
		queueOwner: o, settings: m.settings, wake: instance.NewSignal(),
		arrivals: make(chan popArrival, maxPopsInFlight), backoff: instance.Reconnecting(),
	}
	p.keeper = leaseKeeper{popper: p, wake: instance.NewSignal()}
	p.restart()
	keeping, stopKeeping := context.WithCancelCause(m.life)
	defer stopKeeping(nil)
	kept := make(chan error, 1)
	m.instance.Go(func() { kept <- p.keeper.run(keeping) })

	p.fetch()
	err := p.letGo()
	m.engine.change(func() { p.keeper.closing = true })
	p.keeper.wake.Raise()
	defer time.AfterFunc(m.instance.RequestTimeout, func() { stopKeeping(context.DeadlineExceeded) }).Stop()
	if untold := <-kept; untold != nil && m.life.Err() == nil {
		err = errors.Join(err, fmt.Errorf("rocketmq: %s was not told of all acks, so some messages come again: %w", o.queue.Broker, untold))
	}
	return err
}

// awaitPoppable covers the topics and brokers that Start could not ask.
func (o *queueOwner) awaitPoppable() bool {
	for backoff := instance.Reconnecting(); ; {
		err := o.member.probePop(o.owned, o.queue)
		if err == nil && o.pulled.Type == protocol.ExpressionSQL {
			err = o.member.fitFilter(o.owned, &o.pulled, o.queue)
		}
		if err == nil {
			return true
		}
		o.member.instance.ReportUnlessDone(o.owned, err)
		pause := backoff.Next()
		if errors.Is(err, rocketmq.ErrUnsupported) {
			pause = o.member.instance.RouteInterval
		}
		if !instance.Sleep(o.owned, pause) {
			return false
		}
	}
}

func (p *popper) ordered() bool { return p.settings.order != Unordered }

// restart begins a new process queue.
func (p *popper) restart() {
	m := p.member
	pq := m.engine.newProcessQueue(m.life, p, m.appQueue(p.queue), 0)
	m.engine.change(func() { p.pq, p.waiting, pq.leased = pq, nil, true })
	p.intake = p.newIntake(pq)
}

// fetch keeps the process queue supplied.
func (p *popper) fetch() {
	m := p.member
	// The engine does not say when the application has taken a message.
	recheck := instance.Backoff{Min: time.Millisecond, Max: fruitlessPop}
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for p.owned.Err() == nil {
		p.accept()
		if len(p.waiting) > 0 && !p.ordered() && time.Since(p.waiting[0].leases[0].poppedAt) > p.settings.lease/2 {
			p.giveBackWaiting()
		}
		var want int
		var lost bool
		m.engine.change(func() { want, lost = p.wanted(), p.pq.stale })
		switch {
		case lost:
			p.pq.revoke(nil)
			m.engine.change(p.abandonLeases)
			p.restart()
			continue
		case want > 0 && p.mayAsk():
			p.ask(min(want, protocol.MaxPopCount))
			continue
		case p.inFlight == 0 || p.backlog:
			timer.Reset(recheck.Next())
		}
		select {
		case a := <-p.arrivals:
			p.receive(a)
			recheck.Reset()
		case request := <-p.moves:
			m.instance.Report(m.saveOffset(m.life, p.queue, request.offset))
			close(request.done)
		case <-p.wake:
		case <-timer.C:
		case <-p.owned.Done():
		}
	}
}

// mayAsk allows several pops in flight only in a backlog.
func (p *popper) mayAsk() bool {
	return (p.inFlight == 0 || p.backlog && p.inFlight < maxPopsInFlight) && !time.Now().Before(p.resumeAt)
}

func (p *popper) ask(count int) {
	i := p.member.instance
	a := popArrival{addr: i.Broker(p.queue.Broker).Addrs[protocol.MasterID], request: protocol.Pop{
		Group: p.member.group, Queue: p.queue, Count: count, Lease: p.settings.lease, Wait: popWait,
		Ordered: p.ordered(), Subscription: &p.subscription.Subscription,
	}}
	if a.addr == "" {
		p.fail(rocketmq.ErrNoBroker)
		return
	}
	conn, err := i.Remoting.Conn(p.owned, a.addr)
	if a.askedAt = time.Now(); err == nil {
		err = conn.Go(a.request.Command(), popWait+popTimeoutMargin, func(answer *remoting.Command, err error) {
			i.Dismissed(conn, answer)
			a.answer, a.err = answer, err
			p.arrivals <- a
		})
	}
	if err != nil {
		p.fail(err)
		return
	}
	p.inFlight++
	p.asked += count
}

// receive takes on the leases of one answer.
func (p *popper) receive(a popArrival) {
	p.inFlight--
	p.asked -= a.request.Count
	var popped []protocol.Popped
	if p.backlog = false; a.err == nil {
		popped, p.backlog, a.err = a.request.Parse(a.answer, a.addr)
	}
	p.member.engine.change(func() {
		for _, from := range popped {
			if len(from.Messages) > 0 {
				p.waiting = append(p.waiting, leasedMessages{from.Messages, p.keeper.add(from, a.askedAt)})
			}
		}
	})
	switch {
	case a.err != nil:
		p.fail(a.err)
	case len(popped) == 0 && time.Since(a.askedAt) < fruitlessPop:
		p.resumeAt = time.Now().Add(fruitlessPop)
	default:
		p.backoff.Reset()
	}
}

func (p *popper) fail(err error) {
	m := p.member
	if p.resumeAt = time.Now().Add(p.backoff.Next()); errors.Is(err, rocketmq.ErrUnsupported) {
		// Each further pop would hide messages that can never be delivered.
		p.resumeAt = time.Now().AddDate(100, 0, 0)
	}
	m.instance.ReportUnlessDone(p.owned, fmt.Errorf("rocketmq: popping %s from %s for %s: %w", p.queue.Topic, p.queue.Broker, m.group, err))
	m.instance.RouteIsStale(p.queue.Topic)
}

// letGo drains the queue, and decides every lease. Undelivered messages go back
// first, so that the other members need not wait for the drain.
func (p *popper) letGo() error {
	e := p.member.engine
	if !p.ordered() {
		e.change(p.giveBackBuffered)
	}
	drained := make(chan error, 1)
	p.member.instance.Go(func() { drained <- p.drain(p.pq) })

	// The pops in flight are waited for even after the drain's deadline.
	late, cancel := context.WithTimeout(p.member.life, popWait+min(p.member.instance.RequestTimeout, popWait))
	defer cancel()
	for p.giveBackWaiting(); p.inFlight > 0 && late.Err() == nil; p.giveBackWaiting() {
		select {
		case a := <-p.arrivals:
			p.receive(a)
		case <-late.Done():
		}
	}

	err := <-drained
	e.change(func() {
		if p.ordered() && err != nil {
			p.abandonLeases() // a handler may still be running, so they are left to lapse
		}
		p.keeper.decideAll(givenBack)
	})
	return err
}

func (p *popper) giveBackWaiting() {
	p.member.engine.change(func() {
		for _, w := range p.waiting {
			for index := range w.leases {
				w.leases[index].decide(givenBack)
			}
		}
	})
	p.waiting = nil
}

// abandonLeases stops renewing. engine.mu is held.
func (p *popper) abandonLeases() {
	for _, l := range p.keeper.leases {
		if l.fate == held {
			p.keeper.end(l)
		}
	}
}
