// Package realcluster runs real Apache RocketMQ clusters on loopback, with mqadmin and a Java client beside them,
// for tests and benchmarks. It needs a JDK, and Maven the first time that a version is used.
package realcluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// ErrNoCluster is returned by FromEnv when NAMESRV_ADDR names no name server.
var ErrNoCluster = errors.New("realcluster: NAMESRV_ADDR is not set")

// Cluster is a running cluster. Its methods are safe for concurrent use.
type Cluster struct {
	cfg       Config
	dir       string // holds every file that the cluster's JVMs write
	classPath string
	tls       *tls.Config
	addrs     []string

	nameServers []*Process
	masters     []*Process
	replica     *Process
	proxy       *Process

	peerMu sync.Mutex
	peer   *Peer
	closed bool
}

// Start boots a cluster and returns once every broker is registered at every name server.
// ctx bounds starting only; Close ends the cluster.
func Start(ctx context.Context, cfg Config) (*Cluster, error) {
	c, err := newCluster(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := c.boot(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// FromEnv wraps the running cluster that NAMESRV_ADDR names, so that Admin and Peer reach it with the tools of
// the given version. The result has no processes, and Close leaves the cluster running.
func FromEnv(ctx context.Context, version Version) (*Cluster, error) {
	addrs := strings.FieldsFunc(os.Getenv("NAMESRV_ADDR"), func(r rune) bool { return strings.ContainsRune(";, \t\r\n", r) })
	if len(addrs) == 0 {
		return nil, ErrNoCluster
	}
	c, err := newCluster(ctx, Config{Version: version})
	if err != nil {
		return nil, err
	}
	c.addrs = addrs
	return c, nil
}

func newCluster(ctx context.Context, cfg Config) (*Cluster, error) {
	cfg, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	lib, err := fetchJars(ctx, cfg.Version)
	if err != nil {
		return nil, err
	}
	classes, err := compileJava(ctx, cfg.Version, lib, javaSources, "peer")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "rocketmq-"+string(cfg.Version)+"-")
	if err != nil {
		return nil, err
	}
	return &Cluster{cfg: cfg, dir: dir, classPath: filepath.Join(lib, "*") + string(filepath.ListSeparator) + classes}, nil
}

func (c *Cluster) boot(ctx context.Context) error {
	if c.cfg.TLS {
		var err error
		if c.tls, err = issueCertificates(c.dir, c.cfg.MutualTLS); err != nil {
			return err
		}
	}
	if err := c.layOut(); err != nil {
		return err
	}
	// A replica connects to its master, and the proxy creates a topic as it boots.
	for _, stage := range [][]*Process{c.nameServers, c.masters, present(c.replica, c.proxy)} {
		group, ctx := errgroup.WithContext(ctx)
		for _, p := range stage {
			group.Go(func() error { return p.start(ctx) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// Version returns the cluster's RocketMQ version.
func (c *Cluster) Version() Version { return c.cfg.Version }

// NameServers returns the name servers' addresses.
func (c *Cluster) NameServers() []string { return slices.Clone(c.addrs) }

// NameServerProcesses returns the name servers, in the order of NameServers.
func (c *Cluster) NameServerProcesses() []*Process { return slices.Clone(c.nameServers) }

// Brokers returns the master brokers, broker-a first.
func (c *Cluster) Brokers() []*Process { return slices.Clone(c.masters) }

// Replica returns the first broker's replica, or nil without Config.Replica.
func (c *Cluster) Replica() *Process { return c.replica }

// Proxy returns the proxy, or nil without Config.Proxy. Its Addr is the remoting port, which clients take as
// their name server.
func (c *Cluster) Proxy() *Process { return c.proxy }

// TLSConfig returns a client configuration that trusts the cluster and, with Config.MutualTLS, holds a client
// certificate. It is nil without TLS.
func (c *Cluster) TLSConfig() *tls.Config { return c.tls.Clone() }

// Close kills the processes that the cluster started and removes their files.
func (c *Cluster) Close() error {
	c.peerMu.Lock()
	defer c.peerMu.Unlock()
	if c.closed {
		return nil
	}
	c.closed = true
	if c.peer != nil {
		c.peer.jvm.close()
	}
	var errs []error
	for _, p := range slices.Concat(present(c.proxy, c.replica), c.masters, c.nameServers) {
		errs = append(errs, p.close())
	}
	if err := errors.Join(append(errs, os.RemoveAll(c.dir))...); err != nil {
		return fmt.Errorf("realcluster: close: %w", err)
	}
	return nil
}

func present(processes ...*Process) []*Process {
	return slices.DeleteFunc(processes, func(p *Process) bool { return p == nil })
}
