package instance

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"github.com/rocketmq/rocketmq"
)

const (
	troubleBacklog = 1024
	// repeatSilence is how long the same error is not reported again.
	repeatSilence = 10 * time.Second
	// logBurst is how many errors are logged in that time. The hook gets them all.
	logBurst = 100
)

// Report passes background trouble to the log and the error hook. It never
// blocks, so it may be called under a lock or on an I/O loop.
func (i *Instance) Report(err error) {
	if err == nil || i.life.Err() != nil {
		return
	}
	select {
	case i.troubles <- err:
	default:
	}
}

// ReportUnlessDone reports err, unless it only comes of ctx having been cancelled.
func (i *Instance) ReportUnlessDone(ctx context.Context, err error) {
	if !errors.Is(ctx.Err(), context.Canceled) {
		i.Report(err)
	}
}

func (i *Instance) reportLoop() {
	seen, since := make(map[string]bool), time.Now()
	for {
		var err error
		select {
		case err = <-i.troubles:
		case <-i.life.Done():
			if len(i.troubles) == 0 {
				return
			}
			continue
		}
		if time.Since(since) > repeatSilence || len(seen) >= 16*troubleBacklog {
			seen, since = make(map[string]bool), time.Now()
		}
		text := err.Error()
		if seen[text] {
			continue
		}
		seen[text] = true
		if len(seen) <= logBurst {
			i.Log.WithError(err).Warn("background error")
		}
		if i.OnError == nil {
			continue
		}
		if panicked := Guard(func() error { i.OnError(err); return nil }); panicked != nil {
			i.Log.WithError(panicked).Error("the error hook panicked")
		}
	}
}

// Guard runs the application's code and turns a panic into a [rocketmq.PanicError].
func Guard(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &rocketmq.PanicError{Value: value, Stack: debug.Stack()}
		}
	}()
	return f()
}
