package client

import (
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	sloghook "github.com/sirupsen/logrus/hooks/slog"

	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/setting"
	"github.com/rocketmq/rocketmq/remoting"
)

// Option is a setting for [New].
type Option func(*settings) error

type settings instance.Config

// WithLogger sends the client's log to the application's logrus or slog
// logger. By default only warnings are written, to standard error.
func WithLogger[L *logrus.Logger | *logrus.Entry | *slog.Logger](logger L) Option {
	return func(s *settings) error {
		if logger == nil {
			return protocol.Invalid("WithLogger", "the logger is nil")
		}
		switch logger := any(logger).(type) {
		case *logrus.Logger:
			s.Log = logrus.NewEntry(logger)
		case *logrus.Entry:
			s.Log = logger
		case *slog.Logger:
			bridge := logrus.New()
			bridge.SetOutput(io.Discard)
			bridge.SetLevel(logrus.DebugLevel) // the slog handler decides
			bridge.AddHook(sloghook.NewHook(logger, nil))
			s.Log = logrus.NewEntry(bridge)
		}
		return nil
	}
}

// WithErrorHook has hook called with trouble that no call can return: a failed
// heartbeat, pull or commit, a handler's panic, a missing topic. The library
// keeps trying by itself. Calls come one at a time, and the same error is not
// repeated within 10 s. A hook that falls 1024 errors behind misses some.
func WithErrorHook(hook func(error)) Option {
	return func(s *settings) error {
		if s.OnError = hook; hook == nil {
			return protocol.Invalid("WithErrorHook", "the hook is nil")
		}
		return nil
	}
}

// WithDialer opens connections with dial, in place of a plain [net.Dialer].
func WithDialer(dial remoting.DialFunc) Option {
	return func(s *settings) error {
		if s.Dial = dial; dial == nil {
			return protocol.Invalid("WithDialer", "the function is nil")
		}
		return nil
	}
}

// WithInstanceName puts name into the client id, in place of the process id.
// The id still ends in a random part.
func WithInstanceName(name string) Option {
	return func(s *settings) error {
		if s.InstanceName = strings.TrimSpace(name); s.InstanceName == "" || strings.Contains(name, "@") {
			return protocol.Invalid("WithInstanceName", "%q is empty or contains @", name)
		}
		return nil
	}
}

// WithRequestTimeout bounds connecting, and each request other than sends and
// pulls. The default is 3 s.
func WithRequestTimeout(d time.Duration) Option {
	return func(s *settings) error {
		return setting.Set(&s.RequestTimeout, "WithRequestTimeout", d, time.Millisecond, time.Hour)
	}
}

// WithRouteInterval sets how often routes are refreshed while nothing fails.
// The default is 30 s.
func WithRouteInterval(d time.Duration) Option {
	return func(s *settings) error {
		return setting.Set(&s.RouteInterval, "WithRouteInterval", d, time.Millisecond, time.Hour)
	}
}

// WithHeartbeatInterval sets how often brokers hear from each role. The default
// is 30 s and the limit 1 min, since brokers drop a member after 2 min.
func WithHeartbeatInterval(d time.Duration) Option {
	return func(s *settings) error {
		return setting.Set(&s.HeartbeatInterval, "WithHeartbeatInterval", d, time.Millisecond, time.Minute)
	}
}

// WithPersistInterval sets how often consumers commit the offsets of busy
// queues. The default is 10 s.
func WithPersistInterval(d time.Duration) Option {
	return func(s *settings) error {
		return setting.Set(&s.PersistInterval, "WithPersistInterval", d, time.Millisecond, time.Hour)
	}
}

// WithRebalanceInterval sets how often consumers check their share without
// being told of a change. The default is 20 s.
func WithRebalanceInterval(d time.Duration) Option {
	return func(s *settings) error {
		return setting.Set(&s.RebalanceInterval, "WithRebalanceInterval", d, time.Millisecond, time.Hour)
	}
}
