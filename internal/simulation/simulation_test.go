package simulation

import (
	"flag"
	"fmt"
	"runtime/debug"
	"strconv"
	"testing"
	"time"
)

var (
	seeds     = flag.Uint64("seeds", 200, "how many seeds to simulate")
	firstSeed = flag.Uint64("first-seed", 1, "the seed to begin with")
)

// hangAfter is real time. A run takes a fraction of a second.
const hangAfter = 3 * time.Minute

// The runs do not overlap, because they count the process's goroutines.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			p := planFor(seed)
			defer time.AfterFunc(hangAfter, func() {
				debug.SetTraceback("all")
				panic(fmt.Sprintf("seed %d has stopped fake time, with a loop or a mutex that is held across a wait: %v", seed, p))
			}).Stop()
			h := run(t, p, plant{})
			if found := h.Check(); len(found) > 0 {
				t.Errorf("%s\nseed %d broke these rules:\n%vits plan: %v", h.Transcript(), seed, found, p)
			}
		})
	}
}
