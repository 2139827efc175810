package simulation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/history"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

const mostMembers = 3

// step makes one random thing happen.
func (w *world) step() {
	events := []func(){w.send, w.send, w.send, w.send, w.send, w.addMember, w.addMember, w.addMember, w.removeMember, w.removeMember, w.changeWeather, w.pause, w.stall}
	if w.stormy {
		events = append(events, w.send, w.send, w.changeWeather, w.changeWeather, w.crashMember, w.severHost, w.severHost,
			w.restartServer, w.restartServer, w.upsetServer, w.changeQueues, w.expire, w.reset, w.resubscribe, w.storeGarbage)
	}
	pick(w.random, events...)()
}

// later undoes a fault after a random time, or when the storm ends.
func (w *world) later(limit time.Duration, undo func()) {
	wait := upTo(w.random, limit)
	w.faults.Go(func() {
		instance.Sleep(w.storm, wait)
		undo()
	})
}

// heal ends all faults, and makes sure that every reader has a member.
func (w *world) heal() {
	w.weather.Store(new(weather))
	w.awaitAll("the faults to end", &w.faults)
	for _, b := range w.cluster.Brokers() {
		b.SetQueues(topic, w.mostQueues, w.mostQueues)
	}
	for _, r := range w.readers {
		if len(r.members) == 0 {
			w.join(r)
		}
	}
	if w.stormy {
		time.Sleep(longestDelay)
	}
}

func (w *world) send() {
	w.sender.bursts <- burst{size: 1 + w.random.IntN(pick(w.random, 4, 20, 20, largestBurst))}
}

func (w *world) addMember() {
	if r := pick(w.random, w.readers...); len(r.members) == 0 || !w.broadcast && len(r.members) < mostMembers {
		w.join(r)
	}
}

// takeMember removes a random member from its reader. It may return nil.
func (w *world) takeMember() *member {
	r := pick(w.random, w.readers...)
	if len(r.members) == 0 {
		return nil
	}
	m := pick(w.random, r.members...)
	r.members = slices.DeleteFunc(r.members, func(other *member) bool { return other == m })
	return m
}

func (w *world) removeMember() {
	if m := w.takeMember(); m != nil {
		w.history.Note("%s leaves", m.name)
		m.leave()
	}
}

func (w *world) crashMember() {
	if m := w.takeMember(); m != nil {
		powerLoss := w.random.IntN(4) == 0
		w.history.Note("%s crashes (power loss: %t)", m.name, powerLoss)
		m.crash(powerLoss)
	}
}

func (w *world) pause() {
	// A paused queue cannot fill the gaps between keys before a hand-over.
	if members := w.members(); len(members) > 0 && (w.stormy || w.order != consumer.ByKey) {
		m, queues := pick(w.random, members...), pick(w.random, nil, []rocketmq.Queue{w.anyQueue()})
		w.history.Note("%s pauses %v", m.name, queues)
		m.Pause(queues...)
		w.later(20*time.Second, func() { m.Resume(queues...) })
	}
}

func (w *world) resubscribe() {
	if members := w.members(); len(members) > 0 {
		m, after := pick(w.random, members...), upTo(w.random, 5*time.Second)
		w.history.Note("%s unsubscribes for %v", m.name, after)
		w.faults.Go(func() { m.resubscribe(after) })
	}
}

// storeGarbage adds a record that claims to be compressed, and so must become a dead letter.
func (w *world) storeGarbage() {
	m, q := w.history.Send(0), w.anyQueue()
	properties := protocol.AppendProperty(protocol.AppendProperty(nil, protocol.PropTags, wantedTag), protocol.PropUniqueKey, fmt.Sprint("garbage-", m))
	offset := w.cluster.Store(q, broker.Raw{SysFlag: protocol.SysFlag(protocol.Zlib), Properties: rocketmq.Properties(properties), Body: bodyOf(m)})
	w.history.Stored(m, history.Place{Queue: q, Offset: offset})
}

// stall has all handlers wait, as for a database that is down.
func (w *world) stall() {
	limit := 2 * time.Second
	if w.stormy {
		limit = 2 * ackDeadline
	} else if time.Since(w.stalledUntil.Load()) < 10*time.Second {
		return // one after another, they could outlast a drain
	}
	d := upTo(w.random, limit)
	w.history.Note("the application stalls for %v", d)
	w.stalledUntil.Store(time.Now().Add(d))
	w.sender.bursts <- burst{size: largestBurst}
	time.Sleep(d / 2)
	w.measure()
}

func (w *world) severHost() {
	name, h := "producer", w.sender.host
	if members := w.members(); len(members) > 0 && w.random.IntN(3) > 0 {
		m := pick(w.random, members...)
		name, h = m.name, m.host
	}
	silently, isolation := w.random.IntN(2) == 0, pick(w.random, 0, upTo(w.random, longestDelay))
	w.history.Note("%s loses its connections (silently: %t) and is isolated for %v", name, silently, isolation)
	h.sever(silently, isolation)
}

func (w *world) restartServer() {
	s, listed := pick(w.random, w.cluster.Servers()...), w.random.IntN(2) == 0
	w.history.Note("%s at %s stops (still listed: %t)", s.Name(), s.Addr(), listed)
	if listed {
		s.StopListed()
	} else {
		s.Stop()
	}
	// A broker that is killed forgets the latest commits.
	if b := w.cluster.Broker(s.Name()); b != nil && b.Server == s && w.kind != pop {
		committed := w.cluster.Committed(group, topic)
		for _, q := range w.cluster.Queues(topic) {
			if offset, forgotten := committed[q], w.random.Int64N(10); q.Broker == s.Name() && offset > forgotten {
				w.cluster.Commit(group, q, offset-forgotten)
			}
		}
	}
	w.later(pick(w.random, time.Second, 20*time.Second, 3*time.Minute), func() {
		w.history.Note("%s at %s starts", s.Name(), s.Addr())
		_ = s.Start()
	})
}

func (w *world) upsetServer() {
	s := pick(w.random, w.cluster.Servers()...)
	switch w.random.IntN(3) {
	case 0:
		w.history.Note("%s at %s freezes", s.Name(), s.Addr())
		s.StopReading()
		w.later(time.Minute, s.ResumeReading)
	case 1:
		w.history.Note("%s at %s sends clients away", s.Name(), s.Addr())
		s.SetGoingAway(true)
		w.dismissedUntil = time.Now().Add(5*time.Second + longestDelay + lingering)
		w.later(5*time.Second, func() { s.SetGoingAway(false) })
	default:
		b := pick(w.random, w.cluster.Brokers()...)
		w.history.Note("%s reads from disk", b.Name())
		b.SetOnDisk(true)
	}
}

func (w *world) changeQueues() {
	b, read := pick(w.random, w.cluster.Brokers()...), 1+w.random.IntN(4)
	write := 1 + w.random.IntN(read)
	w.history.Note("%s has %d queues to read and %d to write", b.Name(), read, write)
	w.history.Resharded()
	w.mostQueues = max(w.mostQueues, read)
	b.SetQueues(topic, read, write)
}

// anyPlace returns an offset that a queue holds, or its end.
func (w *world) anyPlace() history.Place {
	q := w.anyQueue()
	first, end := w.cluster.Range(q)
	return history.Place{Queue: q, Offset: first + w.random.Int64N(end-first+1)}
}

func (w *world) expire() {
	below := w.anyPlace()
	w.noteCopies()
	w.history.Note("messages expire below %v", below)
	for _, r := range w.readers {
		r.Skipped(below)
	}
	w.cluster.Expire(below.Queue, below.Offset)
}

// reset moves the group as an operator would, or has a pull consumer seek.
func (w *world) reset() {
	to, r := w.anyPlace(), pick(w.random, w.readers...)
	var move func(ctx context.Context) error
	switch {
	case w.kind == pull && len(r.members) > 0 && (w.broadcast || w.random.IntN(2) == 0):
		c := pick(w.random, r.members...).role.(*consumer.DefaultPullConsumer)
		move = func(ctx context.Context) error { return c.Seek(ctx, to.Queue, consumer.FromOffset(to.Offset)) }
	case !w.broadcast:
		c, _ := w.connect("operator", func(string) {})
		move = func(ctx context.Context) error {
			defer c.Close()
			_, err := admin.New(c).ResetOffsets(ctx, group, topic, admin.ToOffsets(map[rocketmq.Queue]int64{to.Queue: to.Offset}))
			return err
		}
	default:
		return
	}
	r.Skipped(to)
	w.faults.Go(func() { w.history.Note("the reset to %v ends: %v", to, move(w.storm)) })
}
