package producer

import (
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// followRoute brings a topic up to date with the instance's route. mu is held.
func (p *Producer) followRoute(t *topic) {
	if route := p.instance.CachedRoute(t.wire); route != nil && route != t.route {
		p.applyRoute(t, route, nil)
	}
}

// applyRoute sets a topic's queues. A dead broker drops out of the route within
// moments, which would move nearly every key. So a broker keeps its queues
// until it is seen to be alive without them: in the route, or as departed.
func (p *Producer) applyRoute(t *topic, route *protocol.Route, departed []*link) {
	t.route = route
	queues := slices.Clone(route.Writable)
	var kept []*link
	for _, k := range t.links {
		name := k.broker.name
		// Another address may be a replica that stands in for reading.
		sameMaster := route.Master(name) == k.broker.addr
		writable := slices.ContainsFunc(route.Writable, func(q rocketmq.Queue) bool { return q.Broker == name })
		if writable || sameMaster || hasFixedQueues(route) || slices.Contains(departed, k) {
			continue
		}
		kept = append(kept, k)
		for _, l := range k.lanes {
			queues = append(queues, l.queue)
		}
	}
	if len(kept) > 0 {
		slices.SortFunc(queues, rocketmq.Queue.Compare)
	}
	p.setQueues(t, queues, route, listed, kept)
}

// hasFixedQueues reports whether a route lists its queues whichever brokers are up.
func hasFixedQueues(route *protocol.Route) bool {
	return route.Data.OrderConf != "" || route.IsStatic()
}

// setQueues rebuilds a topic's table. Queues and brokers that stay keep their
// lanes and links. All but the kept links get state, and their address from route.
func (p *Producer) setQueues(t *topic, queues []rocketmq.Queue, route *protocol.Route, state linkState, kept []*link) {
	old := t.table.Load()
	table := &queueTable{byQueue: make(map[rocketmq.Queue]*lane, len(queues))}
	links := make(map[string]*link)
	for _, k := range t.links {
		links[k.broker.name], k.lanes = k, nil
	}
	t.links, t.open = nil, nil

	for _, queue := range queues {
		host := route.Host(queue)
		k := links[host]
		if k == nil {
			k = &link{broker: p.broker(host, "")}
			links[host] = k
		}
		if k.lanes == nil {
			t.links = append(t.links, k)
			p.locate(k, route.Master(host), state, slices.Contains(kept, k))
		}
		visible := rocketmq.Queue{Topic: t.name, Broker: queue.Broker, ID: queue.ID}
		l := old.byQueue[visible]
		if l == nil {
			l = &lane{topic: t, queue: queue, backoff: instance.Reconnecting()}
		}
		l.link, k.lanes = k, append(k.lanes, l)
		table.queues, table.lanes, table.byQueue[visible] = append(table.queues, visible), append(table.lanes, l), l
		if k.state != lost {
			t.open = append(t.open, l)
		}
	}
	t.table.Store(table)

	now := time.Now()
	for visible, l := range old.byQueue {
		if l.gone = table.byQueue[visible] == nil; l.gone {
			p.failWaiting(l, l.goneError()) // moved, they would land behind later ones with their key
		}
	}
	for l := range t.allLanes() {
		l.pausedUntil = time.Time{}
		p.pump(l, now)
	}
}

func (p *Producer) locate(k *link, master string, state linkState, kept bool) {
	switch {
	case kept && k.state == uncreated:
	case kept || master == "":
		k.state = lost
		p.brokerLost.Raise()
	default:
		k.broker, k.state = p.broker(k.broker.name, master), state
	}
}

// watchLostBrokers tells a broker that is down from one that has given up a topic.
func (p *Producer) watchLostBrokers() {
	backoff := instance.Backoff{Min: 250 * time.Millisecond, Max: 5 * time.Second}
	for pause := time.Hour; p.brokerLost.Wait(p.life, pause); {
		suspects := p.lostLinks()
		if len(suspects) == 0 {
			backoff.Reset()
			pause = time.Hour
			continue
		}
		pause = backoff.Next()
		// Without an answer, as from a proxy, every broker keeps its keys.
		if cluster, err := p.instance.ClusterInfo(p.life); err == nil {
			for t, links := range suspects {
				p.dropDeparted(t, withLiveMaster(links, cluster))
			}
		}
	}
}

// suspect is a lost link with its broker's name, which can be read without the lock.
type suspect struct {
	link *link
	name string
}

func (p *Producer) lostLinks() map[*topic][]suspect {
	p.mu.Lock()
	defer p.mu.Unlock()
	suspects := make(map[*topic][]suspect)
	for _, t := range p.topics {
		for _, k := range t.links {
			if k.state == lost && t.route != nil && !hasFixedQueues(t.route) {
				suspects[t] = append(suspects[t], suspect{k, k.broker.name})
			}
		}
	}
	return suspects
}

func withLiveMaster(suspects []suspect, cluster protocol.ClusterInfo) []suspect {
	return slices.DeleteFunc(suspects, func(s suspect) bool { return cluster.Brokers[s.name].Addrs[protocol.MasterID] == "" })
}

// dropDeparted forgets the brokers that are registered both before and after a
// route that lacks them. One look would take a broker that has just come back,
// or just died, for one that has given up the topic.
func (p *Producer) dropDeparted(t *topic, suspects []suspect) {
	if len(suspects) == 0 {
		return
	}
	route, err := p.instance.RefreshRoute(p.life, t.wire)
	if err != nil {
		return
	}
	cluster, err := p.instance.ClusterInfo(p.life)
	if err != nil {
		return
	}
	var departed []*link
	for _, s := range withLiveMaster(suspects, cluster) {
		if !route.Has(s.name) {
			departed = append(departed, s.link)
		}
	}
	p.mu.Lock()
	defer p.unlock()
	if len(departed) > 0 && t.route == route {
		p.applyRoute(t, route, departed)
	}
}
