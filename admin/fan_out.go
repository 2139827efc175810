package admin

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// gather runs f on the brokers side by side. It returns the results of those
// that succeeded by broker name, and a [PartialError] if any failed.
func gather[Result any](c cluster, op string, brokers []protocol.BrokerData, f func(master) (Result, error)) (map[string]Result, error) {
	var mu sync.Mutex
	results := make(map[string]Result)
	outcome := PartialError{op: op}
	_ = instance.Each(brokers, func(_ int, b protocol.BrokerData) error {
		result, err := f(master{c, b})
		mu.Lock()
		defer mu.Unlock()
		if outcome.record(b.Name, err); err == nil {
			results[b.Name] = result
		}
		return nil
	})
	return results, outcome.orNil()
}

// each is [gather] for work that has no result.
func (c cluster) each(op string, brokers []protocol.BrokerData, f func(master) error) error {
	_, err := gather(c, op, brokers, func(m master) (struct{}, error) { return struct{}{}, f(m) })
	return err
}

// tell sends one request to every broker.
func (c cluster) tell(ctx context.Context, op string, brokers []protocol.BrokerData, request *remoting.Command) error {
	return c.each(op, brokers, func(m master) error {
		_, err := m.call(ctx, request)
		return err
	})
}

// callAll sends the requests side by side.
func (m master) callAll(ctx context.Context, requests []*remoting.Command) error {
	_, err := mapAll(ctx, requests, m.call)
	return err
}

// mapAll runs f for the items side by side, and gives up at the first failure:
// a broker that is down should cost one timeout, not one for each of its queues.
func mapAll[Item, Result any](ctx context.Context, items []Item, f func(context.Context, Item) (Result, error)) ([]Result, error) {
	const inFlight = 32
	results := make([]Result, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for i, item := range items {
		group.Go(func() (err error) {
			results[i], err = f(ctx, item)
			return err
		})
	}
	return results, group.Wait()
}

// flatten joins the results of [gather] in the order of the brokers' names.
func flatten[Item any](byBroker map[string][]Item) (items []Item) {
	for _, broker := range slices.Sorted(maps.Keys(byBroker)) {
		items = append(items, byBroker[broker]...)
	}
	return items
}

// list reads every broker's settings by name, and returns an item for each name
// in the namespace, made of that name's settings by broker.
func list[Config, Item any](ctx context.Context, c cluster, op string,
	read func(master) (map[string]Config, error), item func(name string, brokers map[string]Config) Item,
) ([]Item, error) {
	brokers, err := c.allBrokers(ctx)
	if err != nil {
		return nil, err
	}
	byBroker, err := gather(c, op, brokers, read)
	byName := make(map[string]map[string]Config)
	for broker, configs := range byBroker {
		for name, config := range configs {
			if !c.Namespace.Owns(name) {
				continue
			}
			if byName[name] == nil {
				byName[name] = make(map[string]Config)
			}
			byName[name][broker] = config
		}
	}
	var items []Item
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		items = append(items, item(c.Namespace.Strip(name), byName[name]))
	}
	return items, err
}
