//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

// lockLife is how long a broker keeps a lock that is neither renewed nor given back.
const lockLife = 61 * time.Second

// harm is what a fault does.
type harm uint8

const (
	kill harm = iota
	terminate
	freeze
	// cut closes connections and refuses new ones; silence drops their bytes. They
	// part all workers from a server, or one worker from all servers.
	cut
	silence
	rejoin
)

func (h harm) String() string {
	return [...]string{"SIGKILL", "SIGTERM", "SIGSTOP", "cut off", "silence", "rejoin"}[h]
}

func (h harm) restarts() bool { return h == kill || h == terminate }

// target is the sort of process that a fault strikes.
type target uint8

const (
	master target = iota
	replica
	nameServer
	manualMember
	orderedMember
)

type fault struct {
	harm   harm
	target target
	index  int // 0 or 1, since all but the replica come in pairs
	lasts  time.Duration
	// meanwhile strikes and heals while this fault lasts.
	meanwhile *fault
}

// victim is a server or a worker.
type victim interface {
	Name() string
	Kill()
	Stop(context.Context) error
	Restart(context.Context) error
	Freeze() error
	Thaw() error
}

func (r *run) victim(f fault) victim {
	switch f.target {
	case master:
		return r.cluster.Brokers()[f.index]
	case replica:
		return r.cluster.Replica()
	case nameServer:
		return r.cluster.NameServerProcesses()[f.index]
	case manualMember:
		return r.workers[int(manual)+2*f.index]
	default:
		return r.workers[int(ordered)+2*f.index]
	}
}

// inflict returns when the fault has healed and, for a master, traffic has resumed there.
func (r *run) inflict(ctx context.Context, f fault) error {
	v := r.victim(f)
	r.faults++
	r.say("%v %s", f.harm, v.Name())
	heal, err := r.strike(ctx, f.harm, v)
	if err != nil {
		return fmt.Errorf("%v %s: %w", f.harm, v.Name(), err)
	}
	end := time.Now().Add(f.lasts)
	if f.target == orderedMember && f.harm == kill {
		for broker := range r.lockedUntil {
			r.lockedUntil[broker] = time.Now().Add(lockLife)
		}
	}
	if f.meanwhile != nil {
		if err := r.inflict(ctx, *f.meanwhile); err != nil {
			return err
		}
	}
	if !instance.Sleep(ctx, time.Until(end)) {
		return context.Cause(ctx)
	}
	if err := heal(); err != nil {
		return fmt.Errorf("after %v %s: %w", f.harm, v.Name(), err)
	}
	if f.target == master {
		if f.harm.restarts() {
			r.lockedUntil[f.index] = time.Time{}
		}
		r.timeRecovery(ctx, f)
	}
	return context.Cause(ctx)
}

func (r *run) strike(ctx context.Context, h harm, v victim) (heal func() error, err error) {
	restart := func() error { return v.Restart(ctx) }
	switch h {
	case kill:
		v.Kill()
		return restart, nil
	case terminate:
		stopping, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return restart, v.Stop(stopping)
	case freeze:
		return v.Thaw, v.Freeze()
	case rejoin:
		return func() error { return nil }, v.(*process).rejoin(ctx)
	}
	order, workers := record{kind: orderCut, value: everyPort}, r.workers[:]
	if h == silence {
		order.kind = orderSilence
	}
	if server, ok := v.(*realcluster.Process); ok {
		order.value = int64(netip.MustParseAddrPort(server.Addr()).Port())
	} else {
		workers = []*process{v.(*process)}
	}
	return func() error { return tellAll(workers, record{kind: orderMend}) }, tellAll(workers, order)
}

func tellAll(workers []*process, order record) (err error) {
	for _, p := range workers {
		err = errors.Join(err, p.tell(order))
	}
	return err
}
