package instance

import (
	"context"
	"errors"
	"fmt"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// Call sends a request to addr and waits at most the request timeout. An answer
// that is not a success comes back together with its [rocketmq.BrokerError].
func (i *Instance) Call(ctx context.Context, addr string, request *remoting.Command) (*remoting.Command, error) {
	if err := i.awaitCredentials(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, i.RequestTimeout)
	defer cancel()
	for repeated := false; ; repeated = true {
		conn, err := i.Remoting.Conn(ctx, addr)
		if err != nil {
			return nil, err
		}
		answer, err := conn.Invoke(ctx, request)
		if err != nil {
			return nil, err
		}
		if !i.Dismissed(conn, answer) || repeated {
			return answer, answer.Err(addr)
		}
	}
}

// Dismissed reports whether a server that is stopping has turned a request away,
// and then gives the connection up: behind a load balancer a new one reaches
// another server. answer may be nil. It does not block.
func (i *Instance) Dismissed(conn *remoting.Conn, answer *remoting.Command) bool {
	if answer == nil || answer.Status() != rocketmq.CodeGoAway {
		return false
	}
	i.Remoting.Retire(conn)
	return true
}

// CallMaster is [Instance.Call] to the master of the broker that holds q.
func (i *Instance) CallMaster(ctx context.Context, q rocketmq.Queue, request *remoting.Command) (*remoting.Command, error) {
	return i.callBroker(ctx, q, request, func(b protocol.BrokerData) string { return b.Addrs[protocol.MasterID] })
}

// CallReadable is like [Instance.CallMaster], but asks a replica while there is no master.
func (i *Instance) CallReadable(ctx context.Context, q rocketmq.Queue, request *remoting.Command) (*remoting.Command, error) {
	return i.callBroker(ctx, q, request, func(b protocol.BrokerData) string { return b.Addr(protocol.MasterID) })
}

func (i *Instance) callBroker(ctx context.Context, q rocketmq.Queue, request *remoting.Command, choose func(protocol.BrokerData) string) (*remoting.Command, error) {
	if len(i.BrokerOf(q).Addrs) == 0 {
		if _, err := i.RefreshRoute(ctx, q.Topic); err != nil {
			return nil, err
		}
	}
	addr := choose(i.BrokerOf(q))
	if addr == "" {
		i.RouteIsStale(q.Topic)
		return nil, fmt.Errorf("%w: %s has no master", rocketmq.ErrNoBroker, q.Broker)
	}
	answer, err := i.Call(ctx, addr, request)
	if answer == nil && ctx.Err() == nil || HasCode(err, rocketmq.CodeWrongBroker) {
		i.RouteIsStale(q.Topic)
	}
	return answer, err
}

// IsRefusal reports whether err is a server's answer, rather than the lack of one.
func IsRefusal(err error) bool {
	_, ok := errors.AsType[*rocketmq.BrokerError](err)
	return ok
}

// IsFirmRefusal reports whether err is the answer of a server that is neither
// busy nor stopping, so that asking again is of no use.
func IsFirmRefusal(err error) bool {
	return IsRefusal(err) && !HasCode(err, rocketmq.CodeBusy) && !HasCode(err, rocketmq.CodeGoAway)
}

// HasCode reports whether err is a server's answer with that code.
func HasCode(err error, code rocketmq.Code) bool {
	refusal, ok := errors.AsType[*rocketmq.BrokerError](err)
	return ok && refusal.Code == code
}
