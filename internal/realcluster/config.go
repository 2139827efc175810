package realcluster

import (
	"cmp"
	"errors"
	"fmt"
)

// Version is a release of Apache RocketMQ.
type Version string

// The releases that the library is tested against.
const (
	V4 Version = "4.9.7"
	V5 Version = "5.5.1"
)

// ClusterName is the cluster that every broker belongs to, as mqadmin's -c takes it.
const ClusterName = "DefaultCluster"

// The administrator's credentials on a cluster with Config.ACL.
const (
	AccessKey = "test-admin"
	SecretKey = "test-admin-secret"
)

// Config describes a cluster. Only Version is required.
type Config struct {
	Version Version
	// Brokers is the number of masters, named broker-a, broker-b and so on. The default is 2.
	Brokers int
	// BrokerNames replaces Brokers where names matter, as the "room@name" of machine-room allocation does.
	BrokerNames []string
	// NameServers is the number of name servers. The default is 1.
	NameServers int
	// NameServerPort fixes the first name server's port. The default is a free one.
	NameServerPort int
	// Replica gives the first broker an asynchronous replica, and lets brokers suggest reading from replicas.
	Replica bool
	// SyncFlush makes brokers flush a message to disk before they confirm it.
	SyncFlush bool
	// ACL makes brokers and the proxy demand signed requests: ACL 1.0 on V4, 2.0 on V5. See AccessKey.
	ACL bool
	// TLS makes every server refuse plain text. See Cluster.TLSConfig.
	TLS bool
	// MutualTLS is TLS with a client certificate required.
	MutualTLS bool
	// Proxy adds a proxy in cluster mode. It needs V5.
	Proxy bool
	// Settings overrides broker settings, by their names in broker.conf.
	Settings map[string]string
	// Benchmark runs the servers as in production: full JIT, a large heap and stock settings. Otherwise they are
	// tuned to boot quickly, idle cheaply and keep tests' waits short.
	Benchmark bool
}

const maxBrokers = 'z' - 'a' + 1

// resolve checks the configuration and fills in its defaults.
func (cfg Config) resolve() (Config, error) {
	switch {
	case cfg.Version != V4 && cfg.Version != V5:
		return cfg, fmt.Errorf("realcluster: version %q is neither %s nor %s", cfg.Version, V4, V5)
	case cfg.Proxy && cfg.Version == V4:
		return cfg, errors.New("realcluster: the proxy needs RocketMQ 5")
	case cfg.Brokers < 0 || cfg.Brokers > maxBrokers:
		return cfg, fmt.Errorf("realcluster: %d brokers is outside 1 to %d", cfg.Brokers, maxBrokers)
	case cfg.Brokers != 0 && len(cfg.BrokerNames) != 0:
		return cfg, errors.New("realcluster: set Brokers or BrokerNames, not both")
	case cfg.NameServers < 0:
		return cfg, fmt.Errorf("realcluster: %d name servers is negative", cfg.NameServers)
	}
	if len(cfg.BrokerNames) == 0 {
		cfg.BrokerNames = make([]string, cmp.Or(cfg.Brokers, 2))
		for i := range cfg.BrokerNames {
			cfg.BrokerNames[i] = fmt.Sprintf("broker-%c", 'a'+i)
		}
	}
	cfg.NameServers = cmp.Or(cfg.NameServers, 1)
	cfg.TLS = cfg.TLS || cfg.MutualTLS
	return cfg, nil
}
