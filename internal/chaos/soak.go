//go:build unix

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
	// soakRest lies between a fault and the next sample.
	soakRest = 5 * time.Second
	// leastSamples gives each quarter one.
	leastSamples = 4
)

// soakFaults never end the first worker of a job, whose gauges are followed, nor
// a server, whose boot would take more CPU than all the rest.
var soakFaults = []fault{
	{harm: rejoin, target: manualMember},
	{harm: rejoin, target: manualMember},
	{harm: rejoin, target: orderedMember},
	{harm: rejoin, target: orderedMember},
	{harm: terminate, target: manualMember, index: 1, lasts: 3 * time.Second},
	{harm: terminate, target: manualMember, index: 1, lasts: 8 * time.Second},
	{harm: terminate, target: orderedMember, index: 1, lasts: 3 * time.Second},
	{harm: terminate, target: orderedMember, index: 1, lasts: 8 * time.Second},
	{harm: kill, target: manualMember, index: 1, lasts: 3 * time.Second},
	{harm: freeze, target: manualMember, lasts: 3 * time.Second},
	{harm: cut, target: manualMember, lasts: 3 * time.Second},
	{harm: cut, target: orderedMember, lasts: 3 * time.Second},
	{harm: cut, target: master, lasts: 3 * time.Second},
	{harm: silence, target: master, index: 1, lasts: 7 * time.Second},
	{harm: freeze, target: master, lasts: 7 * time.Second},
	{harm: freeze, target: nameServer, lasts: 7 * time.Second},
	{harm: cut, target: nameServer, index: 1, lasts: 3 * time.Second},
}

// Soak sends 2,000 messages a second for a duration, with joins, leaves, failing
// handlers and some faults. Beyond what [Chaos] checks, the clients' heap,
// resident memory, goroutines and connections must stay flat. It needs Linux.
func Soak(ctx context.Context, version realcluster.Version, seed uint64, duration time.Duration, out io.Writer) error {
	random, deck := rand.New(rand.NewPCG(seed, 0)), slices.Clone(soakFaults)
	r, err := conduct(ctx, version, load{2000, 100 * time.Millisecond}, out, func(ctx context.Context, r *run) error {
		for i, end := 0, time.Now().Add(duration); time.Now().Before(end) || i < leastSamples; i++ {
			if i%len(deck) == 0 {
				random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
				r.sayLatestSamples()
			}
			if err := r.inflict(ctx, deck[i%len(deck)]); err != nil {
				return err
			}
			instance.Sleep(ctx, soakRest)
			if err := tellAll(r.workers[:jobCount], record{kind: orderSample}); err != nil {
				return err
			}
		}
		return r.checkSamples(ctx)
	})
	if r != nil {
		r.sayTotals()
		r.sayRecoveries()
	}
	return err
}

func (r *run) sayLatestSamples() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for j := range jobCount {
		text := ""
		for g, samples := range r.samples[j] {
			if len(samples) > 0 {
				text += fmt.Sprintf(", %s %d", gauges[g].name, samples[len(samples)-1])
			}
		}
		if text != "" {
			r.say("  %s%s", crew[j].name, text)
		}
	}
}

func (r *run) checkSamples(ctx context.Context) error {
	complete := eventually(ctx, patience, 20*time.Millisecond, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return !slices.ContainsFunc(r.samples[:jobCount], func(s [gaugeCount][]int) bool { return len(s[gaugeCount-1]) < r.faults })
	})
	if !complete {
		return fmt.Errorf("the workers have not given all %d samples", r.faults)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.say("medians of %d samples, by quarter:", r.faults)
	for j := range jobCount {
		for g, samples := range r.samples[j] {
			r.say("  %-9s  %-12s %7d %7d %7d %7d", crew[j].name, gauges[g].name,
				medianOfQuarter(samples, 0), medianOfQuarter(samples, 1), medianOfQuarter(samples, 2), medianOfQuarter(samples, 3))
			gauge(g).checkFlat(&r.history, crew[j].name, samples)
		}
	}
	return nil
}
