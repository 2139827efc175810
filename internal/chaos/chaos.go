//go:build unix

// Package chaos runs producers and consumer groups, each client in a process of
// its own, against a real cluster on loopback, while it kills, stops, freezes and
// disconnects servers and consumers. Package history judges the outcome.
package chaos

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

const (
	// timePerFault is about what a fault takes, and spreads the messages over the run.
	timePerFault = 3500 * time.Millisecond
	chaosRest    = 500 * time.Millisecond
	maxPerSecond = 50_000
)

// Chaos inflicts the faults that a seed chooses, under a load that goes on until
// that many messages are stored too. It fails if a message is lost or out of
// order, a commit passes one, or anything fails to drain. It tells out how soon
// traffic resumed after each fault of a broker.
func Chaos(ctx context.Context, version realcluster.Version, seed uint64, messages, faults int, out io.Writer) error {
	return endure(ctx, version, plan(seed, faults), messages, out)
}

func endure(ctx context.Context, version realcluster.Version, faults []fault, messages int, out io.Writer) error {
	expected := time.Duration(1+count(faults)) * timePerFault
	l := load{min(float64(messages)/expected.Seconds(), maxPerSecond), 20 * time.Millisecond}
	r, err := conduct(ctx, version, l, out, func(ctx context.Context, r *run) error {
		for _, f := range faults {
			instance.Sleep(ctx, chaosRest)
			if err := r.inflict(ctx, f); err != nil {
				return err
			}
		}
		r.hurry.Store(true)
		for stored := r.stored.Load(); stored < int64(messages); stored = r.stored.Load() {
			if !eventually(ctx, patience, l.tick, func() bool { return r.stored.Load() > stored }) {
				return fmt.Errorf("sending has stopped after %d messages", stored)
			}
		}
		return nil
	})
	if r != nil {
		r.sayTotals()
		r.sayRecoveries()
	}
	return err
}

// deck says how often each fault comes in 50. Restarts of brokers are slow, and so few.
var deck = [...][rejoin]int{
	//             kill, terminate, freeze, cut, silence
	master:        {4, 2, 4, 2, 2},
	replica:       {1, 1, 1, 0, 0},
	nameServer:    {2, 2, 2, 1, 1},
	manualMember:  {5, 3, 3, 2, 2},
	orderedMember: {1, 3, 2, 2, 2},
}

// plan deals n faults from shuffled decks.
func plan(seed uint64, n int) (faults []fault) {
	random := rand.New(rand.NewPCG(seed, 0))
	var dealt []fault
	for len(dealt) < n {
		dealt = append(dealt, shuffledDeck(random)...)
	}
	for _, f := range dealt[:n] {
		// Every other time, what follows a master's fault happens during it.
		if last := len(faults) - 1; last >= 0 && faults[last].canHold(f) && random.IntN(2) == 0 {
			faults[last].meanwhile = &f
		} else {
			faults = append(faults, f)
		}
	}
	return faults
}

func shuffledDeck(random *rand.Rand) (faults []fault) {
	for t, harms := range deck {
		for h, times := range harms {
			for i, first := 0, random.IntN(2); i < times; i++ {
				f := fault{harm: harm(h), target: target(t), index: (first + i) % 2}
				// A master's fault may outlast a request's timeout and a connection's.
				longest := 2 * time.Second
				if f.target == master && !f.harm.restarts() {
					longest = 7 * time.Second
				}
				f.lasts = time.Duration(random.Int64N(int64(longest)))
				faults = append(faults, f)
			}
		}
	}
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	// The locks of a killed ordered member lapse while the other faults go on.
	slow := slices.IndexFunc(faults, func(f fault) bool { return f.target == orderedMember && f.harm == kill })
	faults[slow], faults[slow/2] = faults[slow/2], faults[slow]
	return faults
}

// canHold leaves out what the workers' links cannot combine: two of their faults, or one with a new worker.
func (f fault) canHold(other fault) bool {
	return f.target == master && f.meanwhile == nil && f.harm != cut && f.harm != silence && other.target >= nameServer
}

func count(faults []fault) int {
	n := len(faults)
	for _, f := range faults {
		if f.meanwhile != nil {
			n++
		}
	}
	return n
}
