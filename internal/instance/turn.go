package instance

import "context"

// Turn is a lock that may be held across a request. Unlike with a sync.Mutex, a
// wait for it can be given up, and lets the fake time of a testing/synctest bubble move on.
type Turn struct{ token chan struct{} }

// NewTurn returns a turn that is free.
func NewTurn() Turn { return Turn{make(chan struct{}, 1)} }

// Lock waits for the turn.
func (t Turn) Lock() { t.token <- struct{}{} }

// LockWithin waits for the turn, or returns ctx's error without it.
func (t Turn) LockWithin(ctx context.Context) error {
	select {
	case t.token <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TryLock takes the turn if it is free, and reports whether it did.
func (t Turn) TryLock() bool {
	select {
	case t.token <- struct{}{}:
		return true
	default:
		return false
	}
}

// Unlock ends the turn. Any goroutine may call it.
func (t Turn) Unlock() { <-t.token }
