package rocketmqtest

import (
	"slices"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// Operation is a kind of request.
type Operation int

// The operations that a [Fault] can strike.
const (
	// Send stores a message or a batch.
	Send Operation = iota + 1
	// Receive is a pull or a pop.
	Receive
	// Commit stores a group's offset or acknowledges a popped message.
	Commit
	// Retry hands a failed message back to its broker.
	Retry
	// Lookup asks a name server for a topic's route.
	Lookup
)

var requestCodes = map[Operation][]int32{
	Send:    {protocol.ReqSend, protocol.ReqSendV1, protocol.ReqSendBatch},
	Receive: {protocol.ReqPull, protocol.ReqLitePull, protocol.ReqPop},
	Commit:  {protocol.ReqUpdateOffset, protocol.ReqAck, protocol.ReqBatchAck},
	Retry:   {protocol.ReqSendBack, protocol.ReqChangeInvisible},
	Lookup:  {protocol.ReqRoute},
}

// Fault says which requests go wrong, and how.
type Fault struct {
	// On, Server and Topic choose the requests. Each that is unset means all.
	On     Operation
	Server string
	Topic  string
	// Times is how many requests the fault strikes. Zero means no limit.
	Times int

	// Latency delays the request. It combines with the fields below.
	Latency time.Duration
	// Code refuses the request. The codes that mean "stored but unconfirmed"
	// (CodeFlushTimeout, CodeReplicaUnavailable, CodeReplicaTimeout) carry it out.
	Code rocketmq.Code
	// LoseAnswer carries the request out, then closes the connection in place of answering.
	LoseAnswer bool
}

// Inject applies a fault until its Times are used up or heal is called. Of two
// faults that choose the same request, the older applies.
func (c *Cluster) Inject(fault Fault) (heal func(), err error) {
	switch {
	case fault.On != 0 && requestCodes[fault.On] == nil:
		return nil, protocol.Invalid("fault", "there is no operation %d", fault.On)
	case fault.Times < 0 || fault.Latency < 0:
		return nil, protocol.Invalid("fault", "Times and Latency must not be negative")
	case fault.Latency == 0 && fault.Code == rocketmq.CodeSuccess && !fault.LoseAnswer:
		return nil, protocol.Invalid("fault", "it needs a Latency, a Code or LoseAnswer")
	case fault.Server != "":
		if _, err := c.server(fault.Server); err != nil {
			return nil, err
		}
	}
	active := &activeFault{Fault: fault}
	c.faultsMu.Lock()
	defer c.faultsMu.Unlock()
	c.faults = append(c.faults, active)
	return func() {
		c.faultsMu.Lock()
		defer c.faultsMu.Unlock()
		c.faults = slices.DeleteFunc(c.faults, func(f *activeFault) bool { return f == active })
	}, nil
}

type activeFault struct {
	Fault
	struck int
}

// strike is the cluster's one hook, so that a request uses up one fault at most.
func (c *Cluster) strike(request broker.Request) *broker.Fault {
	c.faultsMu.Lock()
	defer c.faultsMu.Unlock()
	for _, f := range c.faults {
		if f.chooses(request) && (f.Times == 0 || f.struck < f.Times) {
			f.struck++
			return f.effect()
		}
	}
	return nil
}

func (f Fault) chooses(request broker.Request) bool {
	return (f.On == 0 || slices.Contains(requestCodes[f.On], request.Code)) &&
		(f.Server == "" || f.Server == request.Server) &&
		(f.Topic == "" || f.Topic == request.Topic())
}

func (f Fault) effect() *broker.Fault {
	effect := &broker.Fault{Delay: f.Latency, CutAnswer: f.LoseAnswer}
	if protocol.IsUnconfirmed(f.Code) {
		effect.Rewrite = func(answer *remoting.Command) {
			if answer.Status() == rocketmq.CodeSuccess {
				answer.Code = int32(f.Code)
			}
		}
	} else {
		effect.Code, effect.Remark = f.Code, "injected by rocketmqtest"
	}
	return effect
}

// StopServer ends a broker (broker-a, broker-b, ...) or a name server (namesrv-0,
// ...) as a kill would. A broker's replica runs on. Messages and offsets are
// kept; members, subscriptions and locks are forgotten.
func (c *Cluster) StopServer(name string) error {
	s, err := c.server(name)
	if err == nil {
		s.Stop()
	}
	return err
}

// StartServer starts a stopped server again, at the same address.
func (c *Cluster) StartServer(name string) error {
	s, err := c.server(name)
	if err != nil {
		return err
	}
	return s.Start()
}

// RestartServer is StopServer, then StartServer.
func (c *Cluster) RestartServer(name string) error {
	if err := c.StopServer(name); err != nil {
		return err
	}
	return c.StartServer(name)
}

func (c *Cluster) server(name string) (*broker.Server, error) {
	var names []string
	for _, s := range c.inner.Servers() {
		if s.Name() == name {
			return s, nil
		}
		names = append(names, s.Name())
	}
	return nil, protocol.Invalid("server", "%q is none of %v", name, slices.Compact(names))
}
