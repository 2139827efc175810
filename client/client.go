// Package client connects to a RocketMQ cluster. One [Client] carries any
// number of producers, consumers and admins, which share its connections and routes.
package client

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/setting"
)

// Client is a process's link to one cluster. It is safe for concurrent use.
type Client instance.Handle

// New returns a client. It checks the options, and connects on first use.
// Without [WithNameServers], [WithNameServerEndpoint] or [WithResolver] it reads
// the environment variable NAMESRV_ADDR; if that is empty too, the error is
// [rocketmq.ErrNoNameServer].
func New(options ...Option) (*Client, error) {
	quiet := logrus.New()
	quiet.SetLevel(logrus.WarnLevel)
	s := settings{
		Log:               logrus.NewEntry(quiet),
		RequestTimeout:    3 * time.Second,
		RouteInterval:     30 * time.Second,
		HeartbeatInterval: 30 * time.Second,
		PersistInterval:   10 * time.Second,
		RebalanceInterval: 20 * time.Second,
	}
	if err := setting.Apply(&s, options); err != nil {
		return nil, err
	}
	if s.Resolve == nil {
		if err := WithNameServers(os.Getenv("NAMESRV_ADDR"))(&s); err != nil {
			return nil, fmt.Errorf("without client.WithNameServers, NAMESRV_ADDR is used: %w", err)
		}
	}
	return (*Client)(instance.NewHandle(instance.Config(s))), nil
}

// ID returns the id that brokers and RocketMQ's tools show for this client. It
// is unique, even among processes with the same address and process id.
func (c *Client) ID() string { return c.inner().ID }

// Check reports whether the client can work, for a readiness probe: a name
// server answers, and so does at least one master broker, which accepts the
// credentials. It makes a request to each, and needs no topic.
func (c *Client) Check(ctx context.Context) error {
	i, err := instance.Of((*instance.Handle)(c))
	if err != nil {
		return err
	}
	return i.Check(ctx)
}

// Close ends the client at once. Roles that are still live fail with
// [rocketmq.ErrClosed] and neither flush nor commit, so shut them down first.
// Close waits for the client's goroutines, but at most 5 s for handlers that
// ignore their context. Closing twice is harmless.
func (c *Client) Close() { c.inner().Close() }

func (c *Client) inner() *instance.Instance {
	i, _ := instance.Of((*instance.Handle)(c))
	return i
}
