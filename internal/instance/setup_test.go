package instance

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rocketmq/rocketmq/internal/wiretest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	requestTimeout = 3 * time.Second
	interval       = 30 * time.Second
)

// start returns an instance on network that is closed with the test.
func start(t *testing.T, network *wiretest.Network, nameServers ...string) *Instance {
	log := logrus.New()
	log.SetOutput(io.Discard)
	i, err := Of(NewHandle(Config{
		Resolve: func(context.Context) ([]string, error) { return nameServers, nil },
		Dial:    network.Dial, Log: logrus.NewEntry(log), RequestTimeout: requestTimeout,
		RouteInterval: interval, HeartbeatInterval: interval, PersistInterval: interval, RebalanceInterval: interval,
	}))
	require.NoError(t, err)
	t.Cleanup(i.Close)
	return i
}

// elapsed returns how long f takes on the bubble's clock.
func elapsed(f func()) time.Duration {
	begin := time.Now()
	f()
	return time.Since(begin)
}
