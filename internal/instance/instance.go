// Package instance is what a client is inside, RocketMQ's MQClientInstance:
// connections, routes, heartbeats, pulling and rebalancing, shared by all roles.
package instance

import (
	"context"
	"crypto/tls"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"go.uber.org/atomic"
	"golang.org/x/sync/semaphore"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// closeGrace is how long Close waits for application code that ignores its context.
const closeGrace = 5 * time.Second

// Config is a client's settings, already checked and with defaults filled in.
type Config struct {
	// Resolve returns the name servers' addresses.
	Resolve      func(ctx context.Context) ([]string, error)
	InstanceName string
	Namespace    protocol.Namespace
	// Tenant is RocketMQ 5's namespace, which travels beside the names.
	Tenant string
	// Credentials returns what requests are signed with. It may be nil.
	Credentials func(ctx context.Context) (remoting.Credentials, error)
	TLS         *tls.Config
	Dial        remoting.DialFunc
	Log         *logrus.Entry
	OnError     func(error)

	RequestTimeout    time.Duration
	RouteInterval     time.Duration
	HeartbeatInterval time.Duration
	PersistInterval   time.Duration
	RebalanceInterval time.Duration
}

// Instance is safe for concurrent use.
type Instance struct {
	Config
	// ID is the client id that brokers and other members know.
	ID       string
	Remoting *remoting.Client
	Pulls    *PullMessageService

	life    context.Context
	endLife context.CancelCauseFunc

	nameServers         *source[[]string]
	preferredNameServer atomic.String                 // the one that answered last
	credentials         *source[remoting.Credentials] // nil if requests are not signed

	routes   routeTable
	proxied  atomic.Bool // routes come from the 5.x proxy
	troubles chan error
	serving  *semaphore.Weighted

	mu          sync.Mutex
	memberships []*Membership
	goroutines  int
	stopped     chan struct{} // closed when the instance is closed and has no goroutine left
	closeOnce   sync.Once
}

// Handle is the underlying type of client.Client. It lets the roles reach the
// instance while the public type shows nothing of it.
type Handle struct{ instance *Instance }

// NewHandle starts an instance. It does no I/O.
func NewHandle(config Config) *Handle {
	i := &Instance{
		Config:   config,
		ID:       newClientID(config.InstanceName),
		troubles: make(chan error, troubleBacklog),
		serving:  semaphore.NewWeighted(maxServing),
		stopped:  make(chan struct{}),
	}
	i.Log = i.Log.WithField("client", i.ID)
	i.life, i.endLife = context.WithCancelCause(context.Background())
	i.nameServers = newSource(i, "name servers", i.resolve)
	conns := remoting.ConnConfig{Handler: i.serve}
	if config.Credentials != nil {
		i.credentials = newSource(i, "credentials", i.fetchCredentials)
		conns.OnRefusal = i.noteRefusal
	}
	if config.Credentials != nil || config.Tenant != "" {
		conns.Prepare = i.prepare
	}
	i.Remoting = remoting.NewClient(remoting.Config{
		ConnConfig:  conns,
		Dial:        config.Dial,
		TLS:         config.TLS,
		DialTimeout: config.RequestTimeout,
	})
	i.Pulls = newPullMessageService(i)
	i.routes.init()
	i.Go(i.reportLoop)
	i.Go(i.refreshRoutesLoop)
	return &Handle{i}
}

// Of returns the instance behind a client, or an error if that is nil or closed.
func Of(h *Handle) (*Instance, error) {
	if h == nil || h.instance == nil {
		return nil, protocol.Invalid("client", "it must come from client.New")
	}
	return h.instance, context.Cause(h.instance.life)
}

// Context ends, with the cause [rocketmq.ErrClosed], when the client is closed.
// That is how roles are aborted.
func (i *Instance) Context() context.Context { return i.life }

// Go runs f on a goroutine that Close waits for. f must return soon after
// [Instance.Context] ends, and is run even if that has happened.
func (i *Instance) Go(f func()) {
	i.countGoroutines(1)
	go func() {
		defer i.countGoroutines(-1)
		f()
	}()
}

// countGoroutines stands in for a WaitGroup, which can neither be waited for
// with a time limit nor be added to while Close waits.
func (i *Instance) countGoroutines(delta int) {
	i.mu.Lock()
	defer i.mu.Unlock()
	// The instance's own loops keep the count above zero until it is closed.
	if i.goroutines += delta; i.goroutines == 0 {
		select {
		case <-i.stopped:
		default:
			close(i.stopped)
		}
	}
}

// Close aborts every role, ends every connection and waits for the goroutines.
func (i *Instance) Close() {
	i.endLife(rocketmq.ErrClosed)
	i.closeOnce.Do(i.Remoting.Close)
	select {
	case <-i.stopped:
	case <-time.After(closeGrace):
		i.Log.Warn("closed while a handler or hook is still running")
	}
}
