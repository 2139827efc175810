package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// hedgeDelay is how long one name server has before the next is asked as well.
const hedgeDelay = 300 * time.Millisecond

type nameServers struct {
	mu         sync.Mutex
	addrs      []string
	resolvedAt time.Time
	preferred  string // the one that answered last
}

// NameServers returns the name servers, the most promising first. The last
// list that the resolver gave outlives its failures.
func (i *Instance) NameServers(ctx context.Context) ([]string, error) {
	ns := &i.nameServers
	ns.mu.Lock()
	addrs, preferred := ns.addrs, ns.preferred
	due := len(addrs) == 0 || time.Since(ns.resolvedAt) >= i.RouteInterval
	if due {
		ns.resolvedAt = time.Now()
	}
	ns.mu.Unlock()

	if due {
		fresh, err := i.resolve(ctx)
		switch {
		case err == nil:
			ns.mu.Lock()
			ns.addrs, addrs = fresh, fresh
			ns.mu.Unlock()
		case len(addrs) == 0:
			return nil, err
		default:
			i.ReportUnlessDone(ctx, err)
		}
	}
	first := max(slices.Index(addrs, preferred), 0)
	return slices.Concat(addrs[first:], addrs[:first]), nil
}

func (i *Instance) resolve(ctx context.Context) (addrs []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, i.RequestTimeout)
	defer cancel()
	if err := Guard(func() error { addrs, err = i.Resolve(ctx); return err }); err != nil {
		return nil, fmt.Errorf("%w: %w", rocketmq.ErrNoNameServer, err)
	}
	if len(addrs) == 0 {
		return nil, fmt.Errorf("%w: the resolver found none", rocketmq.ErrNoNameServer)
	}
	return addrs, nil
}

// CallNameServer returns the first successful answer of any name server. A
// refusal does not end the search, since a name server that has just restarted
// knows no topics.
func (i *Instance) CallNameServer(ctx context.Context, request *remoting.Command) (*remoting.Command, error) {
	addrs, err := i.NameServers(ctx)
	if err != nil {
		return nil, err
	}
	type outcome struct {
		addr   string
		answer *remoting.Command
		err    error
	}
	outcomes := make(chan outcome, len(addrs))
	var askers sync.WaitGroup
	defer askers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	patience := hedgeDelay
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, time.Until(deadline)/time.Duration(len(addrs)+1))
	}
	var refusal error
	var failures []error
	for asked, heard := 0, 0; heard < len(addrs); {
		var impatient <-chan time.Time
		if asked < len(addrs) || refusal != nil {
			impatient = time.After(patience)
		}
		allAsked := asked == len(addrs)
		if !allAsked {
			addr := addrs[asked]
			asked++
			askers.Go(func() {
				answer, err := i.Call(ctx, addr, request)
				outcomes <- outcome{addr, answer, err}
			})
		}
		select {
		case o := <-outcomes:
			heard++
			if o.err == nil {
				i.nameServers.prefer(o.addr)
				return o.answer, nil
			}
			if failures = append(failures, o.err); refusal == nil && IsRefusal(o.err) {
				refusal = o.err
				i.nameServers.prefer(o.addr)
			}
		case <-impatient:
			if allAsked {
				return nil, refusal
			}
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	i.nameServers.expire()
	return nil, fmt.Errorf("rocketmq: no name server answered: %w", errors.Join(failures...))
}

func (ns *nameServers) prefer(addr string) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	ns.preferred = addr
}

// expire makes the next lookup ask the resolver again.
func (ns *nameServers) expire() {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	ns.resolvedAt = time.Time{}
}

// ClusterInfo asks a name server for every broker that it knows.
func (i *Instance) ClusterInfo(ctx context.Context) (protocol.ClusterInfo, error) {
	answer, err := i.CallNameServer(ctx, protocol.ClusterInfoRequest())
	if err != nil {
		return protocol.ClusterInfo{}, err
	}
	return protocol.Unmarshal[protocol.ClusterInfo](answer.Body)
}
