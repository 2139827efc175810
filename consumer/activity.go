package consumer

import (
	"time"

	"github.com/rocketmq/rocketmq/internal/protocol"
)

const rateWindow = time.Minute

// activity is what a process queue has done, for operators and for [Stats]. It is guarded by engine.mu.
type activity struct {
	// total.at is the time of the last fetch.
	total tally
	// Rates count from older, which newer replaces when it is a window old.
	older, newer tally
	settledTick  uint32
}

type tally struct {
	at     time.Time
	pulled int64
	counts
}

func newActivity(tick uint32) activity {
	start := tally{at: time.Now()}
	return activity{total: start, older: start, newer: start, settledTick: tick}
}

func (a *activity) noteFetch(messages int) {
	a.total.at = time.Now()
	a.moveWindow(a.total.at)
	a.total.pulled += int64(messages)
}

func (a *activity) noteOutcome(v verdict, tick uint32) {
	switch a.settledTick = tick; {
	case v.cause == nil:
		a.total.acked++
	case v.deadLetter:
		a.total.deadLettered++
	default:
		a.total.retried++
	}
}

func (a *activity) moveWindow(now time.Time) {
	if now.Sub(a.newer.at) >= rateWindow {
		a.older, a.newer = a.newer, a.total
		a.newer.at = now
	}
}

func (a *activity) addTo(status protocol.ConsumeStatus, now time.Time) protocol.ConsumeStatus {
	a.moveWindow(now)
	seconds := max(now.Sub(a.older.at).Seconds(), 1)
	status.Pulled += float64(a.total.pulled-a.older.pulled) / seconds
	status.Acked += float64(a.total.acked-a.older.acked) / seconds
	status.Failed += float64(a.total.failed()-a.older.failed()) / seconds
	status.Failures += a.total.failed()
	return status
}
