//go:build unix

package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// promised is how soon traffic resumes at a broker that is ready again.
const promised = time.Second

// recovery is how long each job took to return to a broker. It has zero for the
// ordered group while that waits for a killed member's locks.
type recovery [jobCount]time.Duration

func (r *run) timeRecovery(ctx context.Context, f fault) {
	w := &watch{broker: uint8(f.index), since: time.Now()}
	r.watch.Store(w)
	defer r.watch.Store(nil)
	jobs := []job{keyed, keyless, manual, ordered}
	if w.since.Before(r.lockedUntil[f.index]) {
		jobs = jobs[:len(jobs)-1]
	}
	if !eventually(ctx, patience, 20*time.Millisecond, func() bool {
		times := w.times()
		return !slices.Contains(times[:len(jobs)], 0)
	}) {
		r.history.Stuck("traffic did not resume at %s after %v: %v", brokerNames[f.index], f.harm, w.times())
	}
	var took recovery
	var text []string
	for _, j := range jobs {
		took[j] = w.times()[j]
		text = append(text, fmt.Sprintf("%s %d ms", j, took[j].Milliseconds()))
	}
	if len(jobs) < len(took) {
		text = append(text, "ordered waits for a killed member's locks")
	}
	r.recoveries = append(r.recoveries, took)
	r.say("  resumed at %s: %s", brokerNames[f.index], strings.Join(text, ", "))
}

func (r *run) sayRecoveries() {
	for j := range jobCount {
		var times []time.Duration
		late := 0
		for _, took := range r.recoveries {
			if took[j] > 0 {
				times = append(times, took[j])
			}
			if took[j] > promised {
				late++
			}
		}
		if len(times) == 0 {
			continue
		}
		slices.Sort(times)
		what := "sending"
		if j.consumes() {
			what = "delivery"
		}
		_, _ = fmt.Fprintf(r.out, "%s %s resumed after %d broker faults: median %d ms, worst %d ms, %d over %v\n",
			j, what, len(times), times[len(times)/2].Milliseconds(), slices.Max(times).Milliseconds(), late, promised)
	}
}
