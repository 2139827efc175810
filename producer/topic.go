package producer

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// topic is one topic's queues, and the batches that wait for them.
type topic struct {
	name, wire  string // the application's and the cluster's
	unbatchable bool
	table       atomic.Pointer[queueTable]
	// takesRequests is set once the brokers know where to push replies.
	takesRequests atomic.Bool

	route *protocol.Route // nil until the topic exists
	links []*link
	// shared and singles hold what may go to any queue, batchable or not.
	shared, singles lane
	open            []*lane // the queues that those may go to
	turn            int
	keyRule         keyRule
}

// queueTable is the queues that keys are mapped to. It never changes, so
// senders choose from it without the lock.
type queueTable struct {
	queues  []rocketmq.Queue // with the application's names
	lanes   []*lane
	byQueue map[rocketmq.Queue]*lane
}

// link is a topic's presence on one broker.
type link struct {
	broker *broker
	state  linkState
	lanes  []*lane // one for each queue

	sharedFlying, singlesFlying window
	// misroutedUntil is set when the broker denies having the topic or a queue.
	misroutedUntil         time.Time
	tookKey, tookUnindexed bool
	eligible               bool // scratch for spread
}

type linkState uint8

const (
	listed linkState = iota
	// uncreated is a broker that will create the topic on the first send.
	uncreated
	// lost is a broker that has dropped out of the route, and keeps its keys.
	lost
)

func (t *topic) allLanes() iter.Seq[*lane] {
	return slices.Values(append([]*lane{&t.shared, &t.singles}, t.table.Load().lanes...))
}

func (p *Producer) wireTopic(name string) (string, error) {
	if err := protocol.CheckTopic(name); err != nil {
		return "", err
	}
	wire := p.instance.Namespace.Wrap(name)
	return wire, protocol.CheckTopic(wire)
}

// topic returns the named topic, and looks it up on first use.
func (p *Producer) topic(ctx context.Context, name string) (*topic, error) {
	if t, ok := p.topicsByName.Load(name); ok {
		return t.(*topic), nil
	}
	return p.addTopic(ctx, name)
}

func (p *Producer) addTopic(ctx context.Context, name string) (*topic, error) {
	wire, err := p.wireTopic(name)
	if err != nil {
		return nil, err
	}
	if p.life.Err() != nil {
		return nil, rocketmq.ErrClosed
	}
	ctx, cancel := context.WithTimeout(ctx, p.sendTimeout)
	defer cancel()
	route, err := p.instance.Route(ctx, wire)
	var template *protocol.Route
	if errors.Is(err, rocketmq.ErrTopicNotFound) {
		var templateErr error
		if template, templateErr = p.instance.Route(ctx, protocol.TemplateTopic); !errors.Is(templateErr, rocketmq.ErrTopicNotFound) {
			err = templateErr
		}
	}
	if err != nil {
		return nil, err
	}

	p.mu.Lock()
	t := p.topics[wire]
	added := t == nil
	if added {
		t = p.newTopic(wire, route, template)
		p.topics[wire] = t
		p.watch(wire)
		p.followRoute(t) // in case it has changed since
	}
	// Until the topic exists, each send looks for it: it may be created with other queues.
	if t.route != nil {
		p.topicsByName.Store(name, t)
	}
	p.unlock()
	if added {
		p.membership.Changed()
	}
	return t, nil
}

// newTopic takes the queues from route, or else from the template topic's.
func (p *Producer) newTopic(wire string, route, template *protocol.Route) *topic {
	t := &topic{
		name:        p.instance.Namespace.Strip(wire),
		wire:        wire,
		unbatchable: protocol.IsRetryTopic(wire) || p.batchLimit.messages == 1,
	}
	t.shared = lane{topic: t, backoff: instance.Reconnecting()}
	t.singles = t.shared
	t.table.Store(new(queueTable))
	if route != nil {
		p.applyRoute(t, route, nil)
	} else {
		var queues []rocketmq.Queue
		for _, q := range template.Writable {
			if q.Topic = wire; q.ID < protocol.AutoCreatedQueues {
				queues = append(queues, q)
			}
		}
		p.setQueues(t, queues, template, uncreated, nil)
	}
	// Short-lived producers must not all begin with the first queue.
	t.turn = rand.IntN(max(len(t.open), 1))
	return t
}
