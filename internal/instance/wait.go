package instance

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
)

// Signal wakes one goroutine. Signals that it has not yet seen merge into one.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns when the signal is raised or d has passed, and false if ctx ends first.
func (s Signal) Wait(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-s:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep waits for d, and returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool { return Signal(nil).Wait(ctx, d) }

// Backoff doubles a pause from Min to Max.
type Backoff struct {
	Min, Max time.Duration
	last     time.Duration
}

// Reconnecting is the pace at which a server that failed is tried again: slow
// enough to cost nothing, and quick enough to resume within a second.
func Reconnecting() Backoff { return Backoff{Min: 25 * time.Millisecond, Max: 400 * time.Millisecond} }

// Next returns the next pause.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.Min), b.Max)
	return b.last
}

// Reset starts over after a success.
func (b *Backoff) Reset() { b.last = 0 }

// maxParallel bounds the requests that one operation has in flight.
const maxParallel = 32

// Each runs f for all items side by side, waits, and joins their errors.
func Each[T any](items []T, f func(index int, item T) error) error {
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for index, item := range items {
		group.Go(func() error {
			errs[index] = f(index, item)
			return nil
		})
	}
	_ = group.Wait()
	return errors.Join(errs...)
}
