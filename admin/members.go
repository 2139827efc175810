package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Membership is a group's live members and what they consume.
type Membership struct {
	// Members is in the order of ids.
	Members []Member
	// Subscriptions holds the filter expression by topic. "*" takes everything.
	Subscriptions map[string]string
	Broadcast     bool
}

// Member is a live consumer.
type Member struct {
	// ID is its client's id.
	ID string
	// Addr is where one of its connections comes from.
	Addr string
	// Language is that of its client library, such as "GO" or "JAVA".
	Language string
}

// Members returns who consumes in a group now. The answer for a group that is
// stopped or unknown is empty.
func (a *Admin) Members(ctx context.Context, group string) (Membership, error) {
	c, name, err := a.openGroup(group)
	if err != nil {
		return Membership{}, err
	}
	brokers, err := c.allBrokers(ctx)
	if err != nil {
		return Membership{}, err
	}
	views, err := gather(c, "list members of "+group, brokers, func(m master) (protocol.GroupConnections, error) {
		view, err := ask[protocol.GroupConnections](ctx, m, protocol.GroupRequest(protocol.ReqGroupConnections, name))
		if instance.HasCode(err, rocketmq.CodeConsumerOffline) {
			err = nil
		}
		return view, err
	})
	live := Membership{Subscriptions: make(map[string]string)}
	for _, broker := range slices.Sorted(maps.Keys(views)) {
		view := views[broker]
		for _, conn := range view.Connections {
			live.Members = append(live.Members, Member{ID: conn.ClientID, Addr: conn.Addr, Language: conn.Language})
		}
		for topic, subscription := range view.Subscriptions {
			if !protocol.IsRetryTopic(topic) {
				live.Subscriptions[c.Namespace.Strip(topic)] = subscription.Expression
			}
		}
		live.Broadcast = live.Broadcast || view.Model == protocol.ModelBroadcast
	}
	slices.SortStableFunc(live.Members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	live.Members = slices.CompactFunc(live.Members, func(a, b Member) bool { return a.ID == b.ID })
	return live, err
}
