package producer

import (
	"context"
	"slices"

	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// role is the producer as the instance sees it.
type role struct{ p *Producer }

var _ instance.RouteWatcher = role{}

func (r role) Group() string { return r.p.wireGroup }

func (r role) Topics() []string { return *r.p.watched.Load() }

func (r role) Describe(heartbeat *protocol.Heartbeat) {
	heartbeat.Producers = append(heartbeat.Producers, protocol.ProducerData{Group: r.p.wireGroup})
}

func (r role) RouteChanged(topic string) {
	r.p.mu.Lock()
	defer r.p.unlock()
	if t := r.p.topics[topic]; t != nil {
		r.p.followRoute(t)
	}
}

func (r role) Serve(ctx context.Context, conn *remoting.Conn, request *remoting.Command) *remoting.Command {
	switch request.Code {
	case protocol.ReqCheckTransaction:
		return r.p.serveCheck(ctx, conn, request)
	case protocol.ReqPushReply:
		return r.p.serveReply(request)
	}
	return nil
}

// watch keeps a topic's route fresh and the producer registered with its
// brokers, from the membership's next change on. mu is held.
func (p *Producer) watch(topic string) {
	if watched := *p.watched.Load(); !slices.Contains(watched, topic) {
		watched = append(watched, topic) // readers never look past their own length
		p.watched.Store(&watched)
	}
}
