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

// NameServers returns the name servers, the most promising first. The last
// list that the resolver gave outlives its failures.
func (i *Instance) NameServers(ctx context.Context) ([]string, error) {
	// Routes come from here, so no send or pull is built before it can be signed.
	if err := i.awaitCredentials(ctx); err != nil {
		return nil, err
	}
	addrs, err := i.nameServers.get(ctx)
	if errors.Is(err, rocketmq.ErrClosed) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", rocketmq.ErrNoNameServer, err)
	}
	first := max(slices.Index(addrs, i.preferredNameServer.Load()), 0)
	return slices.Concat(addrs[first:], addrs[:first]), nil
}

func (i *Instance) resolve(ctx context.Context) ([]string, time.Duration, error) {
	addrs, err := i.Resolve(ctx)
	if err == nil && len(addrs) == 0 {
		err = errors.New("the resolver found none")
	}
	return addrs, i.RouteInterval, err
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
				i.preferredNameServer.Store(o.addr)
				return o.answer, nil
			}
			if failures = append(failures, o.err); refusal == nil && IsRefusal(o.err) {
				refusal = o.err
				i.preferredNameServer.Store(o.addr)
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

// ClusterInfo asks a name server for every broker that it knows.
func (i *Instance) ClusterInfo(ctx context.Context) (protocol.ClusterInfo, error) {
	answer, err := i.CallNameServer(ctx, protocol.ClusterInfoRequest())
	if err != nil {
		return protocol.ClusterInfo{}, err
	}
	return protocol.Unmarshal[protocol.ClusterInfo](answer.Body)
}
