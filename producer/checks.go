package producer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// invitePace is how often a proxy is reminded to relay checks, and how soon a
// failed registration is repeated.
const invitePace = 5 * time.Second

// register makes the producer known to the brokers that may have checks for it.
// Heartbeats keep it so, except at a proxy.
func (p *Producer) register(topics []string) {
	for {
		proxied, err := p.registerOnce(topics)
		p.instance.ReportUnlessDone(p.life, err)
		if err == nil && !proxied || !instance.Sleep(p.life, invitePace) {
			return
		}
	}
}

func (p *Producer) registerOnce(topics []string) (proxied bool, err error) {
	_, err = p.instance.ClusterInfo(p.life)
	if proxied = errors.Is(err, rocketmq.ErrUnsupported); err != nil && !proxied && !instance.IsRefusal(err) {
		return false, err
	}
	err = instance.Each(topics, func(_ int, topic string) error {
		route, err := p.instance.Route(p.life, topic)
		switch {
		case errors.Is(err, rocketmq.ErrTopicNotFound):
			return nil // then it has no transactions either
		case err != nil || !proxied || len(route.Brokers) == 0:
			return err
		}
		_, err = p.instance.Call(p.life, route.Brokers[0].Addr(protocol.MasterID), protocol.InviteChecksRequest(p.wireGroup, topic))
		if instance.IsRefusal(err) && !errors.Is(err, rocketmq.ErrAccessDenied) {
			return nil // as it has to be
		}
		return err
	})
	p.membership.Changed()
	return proxied, err
}

func (p *Producer) serveCheck(ctx context.Context, conn *remoting.Conn, request *remoting.Command) *remoting.Command {
	if p.checker == nil {
		return nil
	}
	half, record, err := protocol.ParseCheck(request, p.instance.Namespace)
	if err != nil {
		p.instance.Report(err)
		return remoting.NewResponse(rocketmq.CodeSystemError, err.Error())
	}
	if half.Group != p.wireGroup {
		return nil
	}
	half.TransactionID = cmp.Or(half.TransactionID, half.ID)
	p.reportUnsettled(p.check(ctx, conn, &half, record))
	return remoting.NewResponse(rocketmq.CodeSuccess, "")
}

func (p *Producer) check(ctx context.Context, conn *remoting.Conn, half *protocol.HalfMessage, record *rocketmq.Record) error {
	p.mu.Lock()
	_, running := p.localWork[half.ID]
	p.mu.Unlock()
	if running {
		return nil // the checker would find nothing yet, and roll back
	}
	decision := Decision{FromCheck: true, Topic: record.Topic, Tag: record.Tag, Keys: record.Keys(), ID: record.ID, OffsetID: record.OffsetID()}
	err := instance.Guard(func() error {
		verdict, err := p.checker(ctx, record)
		if err == nil && (verdict == Commit || verdict == Rollback) {
			decision.Verdict = verdict
		}
		return err
	})
	if p.tellDecision(decision); decision.Verdict == Undecided {
		return err
	}
	_, err = p.sendVerdict(conn, decision.Verdict, half)
	return err
}
