package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

// servers is a running cluster of either kind.
type servers struct {
	// Exactly one of real and embedded is set. An embedded cluster is never
	// shared, so a scenario may inject faults into it.
	real     *realcluster.Cluster
	embedded *broker.Cluster

	needs       needs
	nameServers []string
	// tls trusts the servers. It is nil unless they are secured.
	tls *tls.Config
}

// server is a broker or name server of a private cluster.
type server interface {
	Name() string
	Addr() string
	// Kill ends it without warning, and Stop lets it shut down.
	Kill()
	Stop(ctx context.Context) error
	// Restart stops it if it runs, and returns when it is back in the routes.
	Restart(ctx context.Context) error
}

type embeddedServer struct{ *broker.Server }

func (s embeddedServer) Kill()                         { s.Server.Stop() }
func (s embeddedServer) Restart(context.Context) error { return s.Server.Restart() }
func (s embeddedServer) Stop(context.Context) error {
	s.Server.Stop()
	return nil
}

func startEmbedded(t *testing.T, n needs) servers {
	config := broker.Config{
		Brokers:     n.Brokers,
		NameServers: n.NameServers,
		DelayLevels: slices.Repeat([]time.Duration{time.Second}, 18),
		CheckAfter:  time.Second,
		CheckEvery:  time.Second,
	}
	config.DelayLevels[1], config.DelayLevels[17] = 2*time.Second, time.Hour
	if n.Version == realcluster.V4 {
		config.Version = broker.V4
	}
	if n.Replica {
		config.Replicas = []string{"broker-a"}
	}
	if n.ACL {
		config.Accounts = map[string]string{realcluster.AccessKey: realcluster.SecretKey}
	}
	s := servers{needs: n}
	if n.TLS {
		// The standard library's test certificate is valid for 127.0.0.1.
		donor := httptest.NewTLSServer(nil)
		donor.Close()
		config.TLS, s.tls = &tls.Config{Certificates: donor.TLS.Certificates}, &tls.Config{RootCAs: x509.NewCertPool()}
		s.tls.RootCAs.AddCert(donor.Certificate())
	}
	s.embedded = broker.Start(t, config)
	s.nameServers = s.embedded.NameServers()
	return s
}

func startReal(t *testing.T, n needs, shared *sharedCluster) servers {
	var cluster *realcluster.Cluster
	var err error
	switch {
	case os.Getenv("NAMESRV_ADDR") != "":
		cluster, err = shared.start()
		if err == nil && (cluster.Version() != n.Version || n.private || n.ACL || n.TLS || n.Proxy) {
			t.Skipf("NAMESRV_ADDR names a plain, shared %s cluster", cluster.Version())
		}
	case n.private:
		privateSlots <- struct{}{}
		t.Cleanup(func() { <-privateSlots })
		if cluster, err = boot(n.Config); err == nil {
			t.Cleanup(func() { require.NoError(t, cluster.Close()) })
		}
	default:
		cluster, err = shared.start()
	}
	require.NoError(t, err)
	t.Cleanup(func() {
		for _, p := range append(cluster.Brokers(), cluster.Replica()) {
			if t.Failed() && p != nil {
				t.Logf("the log of %s ends:\n%s", p.Name(), p.Log())
			}
		}
	})
	return servers{real: cluster, needs: n, nameServers: cluster.NameServers(), tls: cluster.TLSConfig()}
}

var (
	// booting lets one cluster boot at a time, so that scenarios that are running keep some CPU.
	booting sync.Mutex
	// privateSlots bounds the private real clusters that are alive.
	privateSlots = make(chan struct{}, 2)
)

func boot(config realcluster.Config) (*realcluster.Cluster, error) {
	booting.Lock()
	defer booting.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute) // the first run fetches the jars
	defer cancel()
	return realcluster.Start(ctx, config)
}
