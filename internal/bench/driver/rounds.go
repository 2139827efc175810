package driver

import (
	"context"
	"log"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/report"
	"github.com/rocketmq/rocketmq/internal/bench/suite"
)

// coldStart is the extra warm-up of a JVM, be it a client or the broker, when it first sends and first consumes.
const coldStart = 4 * time.Second

// warmth names a path that has been compiled: in a Java client, or without a client in the broker.
type warmth struct {
	client suite.Client
	sends  bool
}

// entrant is one client in a trial.
type entrant struct {
	report.Row
	trial *trial
	// rate is that of the latest run, and sizes the next.
	rate float64
}

// measure warms each client up, and then runs them in turn, starting each round with another.
func (s *stage) measure(ctx context.Context, w suite.Workload) ([]report.Row, error) {
	t, err := s.newTrial(ctx, w)
	if err != nil {
		return nil, err
	}
	defer t.close()
	var entrants []entrant
	for _, c := range w.Clients {
		entrants = append(entrants, t.enter(ctx, c))
	}
	ours := slices.Index(w.Clients, suite.Ours)
	hasBase := w.Base != "" && ours >= 0
	if hasBase {
		base, err := s.newTrial(ctx, w.Baseline())
		if err != nil {
			return nil, err
		}
		defer base.close()
		entrants = append(entrants, base.enter(ctx, suite.Ours))
	}
	rounds := s.Rounds
	if w.Section == suite.Footprint {
		rounds = 1 // a second would find the peak of the first, and an idle run is long already
	}
	for round := range rounds {
		for i := range entrants {
			e := &entrants[(i+round)%len(entrants)]
			e.trial.round(ctx, e, round+1)
		}
	}
	var rows []report.Row
	for _, e := range entrants {
		e.Summarize()
		rows = append(rows, e.Row)
	}
	if hasBase {
		rows[ours].BaseRate = rows[len(w.Clients)].Rate
	}
	return rows[:len(w.Clients)], ctx.Err()
}

func (t *trial) enter(ctx context.Context, c suite.Client) entrant {
	e := entrant{Row: report.Row{Broker: t.broker.version, Workload: t.Name, Client: c}, trial: t}
	if t.Section != suite.Footprint {
		t.warmUp(ctx, &e)
	}
	return e
}

func (t *trial) round(ctx context.Context, e *entrant, number int) {
	rate, paced := e.rate, t.Section == suite.Latency
	if paced {
		rate = pacedRate
	}
	if round, ok := t.attempt(ctx, e, e.Tuning, rate*t.scaled(t.Length), paced); ok {
		e.Rounds = append(e.Rounds, round)
		t.logf(e, "round %d: %s", number, round)
	}
}

// probe is the size of the first run, and the least of any that is not paced: even the slowest client is soon done.
func (t *trial) probe() float64 {
	count := min(20_000*min(1, t.Scale), 16e6/float64(t.Size)) / float64(t.Stride)
	if t.Kind.Sends() || t.Kind == job.Pop || t.RoundTrip > 0 {
		return count / 8
	}
	return count
}

// warmUp finds the client's rate and its fastest settings, and gives the JVMs time to compile. It is never paced.
func (t *trial) warmUp(ctx context.Context, e *entrant) {
	tunings := e.Client.Tunings(t.Workload, t.broker.isV5())
	length := t.scaled(t.Length)
	e.Tuning = tunings[0]
	if _, ok := t.attempt(ctx, e, e.Tuning, 0, false); !ok && t.Kind.Sends() {
		e.Error = "" // a broker that is still cold itself answers "busy"
		t.attempt(ctx, e, e.Tuning, 0, false)
	}

	warm := 0.0
	paths := []warmth{{sends: t.Kind.Sends()}}
	if isJVM(e.Client) {
		warm, paths = length, append(paths, warmth{e.Client, t.Kind.Sends()})
	}
	for _, path := range paths {
		if !t.warmed[path] && (path.client != "" || len(t.Versions) > 0) { // a running broker is taken to be warm
			warm = t.scaled(coldStart) + length
		}
		t.warmed[path] = true
	}
	// Runs grow with the rate. The bound on their number keeps a fast client from filling the disk.
	for runs := 0; warm > 0 && runs < 4; runs++ {
		round, _ := t.attempt(ctx, e, e.Tuning, e.rate*max(length, warm/3), false)
		warm -= max(round.Seconds, length)
	}

	if e.Error == "" {
		t.tune(ctx, e, tunings)
	}
}

// tune keeps the fastest of the settings that work.
func (t *trial) tune(ctx context.Context, e *entrant, tunings []job.Tuning) {
	best, failure := 0.0, ""
	for _, tuning := range tunings {
		if round, ok := t.attempt(ctx, e, tuning, e.rate*t.scaled(t.Length)/3, false); ok && round.Rate > best {
			best, e.Tuning = round.Rate, tuning
		}
		failure, e.Error = e.Error, ""
	}
	if e.rate = best; best == 0 {
		e.Error = failure
		return
	}
	t.logf(e, "warm at %.0f msg/s%s", best, report.Settings(e.Tuning))
}

// attempt makes one run. A failed run is noted and repeated, and a second failure in a row ends the client's trial.
func (t *trial) attempt(ctx context.Context, e *entrant, tuning job.Tuning, count float64, paced bool) (report.Round, bool) {
	if !paced {
		count = max(count, t.probe())
	}
	for last := false; e.Error == "" && ctx.Err() == nil; last = true {
		round, err := t.run(ctx, e.Client, tuning, t.fit(count), paced)
		if err == nil {
			e.rate = round.Rate
			return round, true
		}
		if ctx.Err() != nil {
			break
		}
		t.logf(e, "failed: %v", err)
		if last {
			e.Error = err.Error()
		} else {
			e.Repeated = append(e.Repeated, err.Error())
		}
	}
	return report.Round{}, false
}

func (t *trial) logf(e *entrant, format string, args ...any) {
	log.Printf("%s %s %-10s "+format, append([]any{e.Broker, e.Workload, e.Client}, args...)...)
}
