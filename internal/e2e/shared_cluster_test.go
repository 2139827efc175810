package e2e

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/realcluster"
	"github.com/rocketmq/rocketmq/remoting"
)

// sharedCluster is a real cluster that boots for its first scenario and ends
// after its last, since even an idle broker takes CPU from the others.
type sharedCluster struct {
	start   func() (*realcluster.Cluster, error)
	started *realcluster.Cluster
	users   int
}

// variant tells the shared clusters apart. The zero one is that of NAMESRV_ADDR.
type variant struct {
	version          realcluster.Version
	secured, proxied bool
}

var (
	sharedMu       sync.Mutex
	sharedClusters = make(map[variant]*sharedCluster)
)

// reserveShared keeps the cluster for n until t ends, and returns nil for a private one.
// Called before t.Parallel, it counts every scenario before the first runs.
func reserveShared(t *testing.T, n needs) *sharedCluster {
	v, start := variant{n.Version, n.ACL, n.Proxy}, func() (*realcluster.Cluster, error) { return boot(n.Config) }
	if os.Getenv("NAMESRV_ADDR") != "" {
		v, start = variant{}, runningCluster
	} else if n.private {
		return nil
	}
	sharedMu.Lock()
	defer sharedMu.Unlock()
	s := sharedClusters[v]
	if s == nil {
		s = new(sharedCluster)
		s.start = sync.OnceValues(func() (_ *realcluster.Cluster, err error) {
			s.started, err = start()
			return s.started, err
		})
		sharedClusters[v] = s
	}
	s.users++
	t.Cleanup(func() {
		if s.release(v) && s.started != nil {
			assert.NoError(t, s.started.Close())
		}
	})
	return s
}

func (s *sharedCluster) release(v variant) (last bool) {
	sharedMu.Lock()
	defer sharedMu.Unlock()
	if s.users--; s.users == 0 {
		delete(sharedClusters, v)
	}
	return s.users == 0
}

func runningCluster() (*realcluster.Cluster, error) {
	version, err := runningVersion()
	if err != nil {
		return nil, err
	}
	return realcluster.FromEnv(context.Background(), version)
}

// runningVersion asks a broker of the cluster that NAMESRV_ADDR names.
func runningVersion() (realcluster.Version, error) {
	c, err := client.New(client.WithRequestTimeout(requestTimeout))
	if err != nil {
		return "", err
	}
	defer c.Close()
	inst, _ := instance.Of((*instance.Handle)(c))
	info, err := inst.ClusterInfo(context.Background())
	if err != nil {
		return "", err
	}
	addr := info.Brokers["broker-a"].Addr(protocol.MasterID)
	answer, err := inst.Call(context.Background(), addr, &remoting.Command{Code: protocol.ReqBrokerRuntime})
	if err != nil || answer.Version < instance.FirstVersion5 {
		return realcluster.V4, err
	}
	return realcluster.V5, nil
}
