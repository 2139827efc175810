package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Placement chooses the brokers that a topic or group is created or updated on.
// It is both a [TopicOption] and a [GroupOption], and several add up. Without
// one, every broker that the name server knows is chosen.
type Placement struct{ brokers, clusters []string }

// OnBrokers chooses brokers by name.
func OnBrokers(name string, more ...string) Placement {
	return Placement{brokers: append([]string{name}, more...)}
}

// OnCluster chooses the brokers of one cluster, for name servers that serve several.
func OnCluster(name string) Placement { return Placement{clusters: []string{name}} }

func (p Placement) applyToTopic(s *topicSettings) error {
	s.add(p)
	return nil
}

func (p *Placement) add(other Placement) {
	p.brokers = append(p.brokers, other.brokers...)
	p.clusters = append(p.clusters, other.clusters...)
}

// brokers returns the chosen brokers in name order. One that is named but not
// registered, as when it is down, has no address and so fails by itself.
func (c cluster) brokers(ctx context.Context, p Placement) ([]protocol.BrokerData, error) {
	info, err := c.ClusterInfo(ctx)
	if err != nil {
		return nil, fmt.Errorf("admin: list brokers: %w", err)
	}
	var names []string
	for _, name := range p.brokers {
		names = append(names, strings.TrimSpace(name))
	}
	for _, name := range p.clusters {
		members := info.Clusters[strings.TrimSpace(name)]
		if len(members) == 0 {
			return nil, fmt.Errorf("%w: cluster %q is not among %q", rocketmq.ErrNoBroker, name, slices.Sorted(maps.Keys(info.Clusters)))
		}
		names = append(names, members...)
	}
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(info.Brokers))
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%w: none is registered at the name server", rocketmq.ErrNoBroker)
	}
	slices.Sort(names)
	var brokers []protocol.BrokerData
	for _, name := range slices.Compact(names) {
		broker := info.Brokers[name]
		broker.Name = name
		brokers = append(brokers, broker)
	}
	return brokers, nil
}

func (c cluster) allBrokers(ctx context.Context) ([]protocol.BrokerData, error) {
	return c.brokers(ctx, Placement{})
}
