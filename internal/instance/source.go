package instance

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/atomic"
)

const (
	// sourceTimeout bounds one call of the application's resolver or provider.
	sourceTimeout = 30 * time.Second
	// sourcePause is the least time between two such calls.
	sourcePause = time.Second
)

// source holds a value that comes from the application and changes over time.
// It is fetched on first use and renewed in the background, one call at a time,
// so that a slow or failing fetch delays nobody once there is a value.
type source[T any] struct {
	instance *Instance
	what     string
	// fetch also returns how long the value is good for.
	fetch func(ctx context.Context) (T, time.Duration, error)

	value atomic.Pointer[T]
	next  atomic.Pointer[attempt]
	wake  Signal
}

// attempt is one fetch, under way or still to come.
type attempt struct {
	done chan struct{}
	err  error
}

func newSource[T any](i *Instance, what string, fetch func(context.Context) (T, time.Duration, error)) *source[T] {
	s := &source[T]{instance: i, what: what, fetch: fetch, wake: NewSignal()}
	s.next.Store(&attempt{done: make(chan struct{})})
	i.Go(s.run)
	return s
}

// get returns the latest value. While there is none, it waits for one fetch.
func (s *source[T]) get(ctx context.Context) (none T, err error) {
	next := s.next.Load()
	if value := s.value.Load(); value != nil {
		return *value, nil
	}
	s.expire()
	select {
	case <-next.done:
		if next.err != nil {
			return none, next.err
		}
		return *s.value.Load(), nil
	case <-ctx.Done():
		return none, ctx.Err()
	case <-s.instance.life.Done():
		return none, context.Cause(s.instance.life)
	}
}

// expire asks for a fetch soon. It is cheap enough to call on every failure.
func (s *source[T]) expire() { s.wake.Raise() }

func (s *source[T]) run() {
	life := s.instance.life
	backoff := Backoff{Min: sourcePause, Max: sourceTimeout}
	for {
		if s.value.Load() == nil {
			select {
			case <-s.wake:
			case <-life.Done():
				return
			}
		}
		goodFor, err := s.renew()
		if err == nil {
			backoff.Reset()
		} else if goodFor = backoff.Next(); s.value.Load() != nil {
			s.instance.Report(fmt.Errorf("rocketmq: keeping the last %s: %w", s.what, err))
		}
		if !Sleep(life, sourcePause) || s.value.Load() != nil && !s.wake.Wait(life, goodFor-sourcePause) {
			return
		}
	}
}

func (s *source[T]) renew() (goodFor time.Duration, err error) {
	ctx, cancel := context.WithTimeout(s.instance.life, sourceTimeout)
	defer cancel()
	var value T
	err = Guard(func() (err error) {
		value, goodFor, err = s.fetch(ctx)
		return err
	})
	if s.instance.life.Err() != nil {
		err = context.Cause(s.instance.life)
	}
	select {
	case <-s.wake: // this fetch answers whoever asked while it ran
	default:
	}
	if err == nil {
		s.value.Store(&value)
	}
	finished := s.next.Swap(&attempt{done: make(chan struct{})})
	finished.err = err
	close(finished.done)
	return goodFor, err
}
