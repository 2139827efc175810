package rocketmqtest

import (
	"crypto/tls"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/broker/memnet"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Version is the release line that a cluster imitates.
type Version int

const (
	// V5 is RocketMQ 5, the default.
	V5 = Version(broker.V5)
	// V4 is RocketMQ 4.9, which has neither timers nor POP.
	V4 = Version(broker.V4)
)

// Option configures a cluster.
type Option struct{ apply func(*broker.Config) error }

// option returns an Option that makes a change, or that fails with the problem unless valid.
func option(name string, valid bool, problem string, change func(*broker.Config)) Option {
	return Option{func(c *broker.Config) error {
		if !valid {
			return protocol.Invalid(name, "%s", problem)
		}
		change(c)
		return nil
	}}
}

func plainOption(change func(*broker.Config)) Option { return option("", true, "", change) }

// WithVersion chooses the release line.
func WithVersion(v Version) Option {
	return plainOption(func(c *broker.Config) { c.Version = broker.Version(v) })
}

// WithBrokers sets the number of brokers, from 1 to 26. The default is 2.
func WithBrokers(n int) Option {
	return option("WithBrokers", n > 0, "a cluster needs a broker", func(c *broker.Config) { c.Brokers = n })
}

// WithNameServers sets the number of name servers, from 1 to 26. The default is 1.
func WithNameServers(n int) Option {
	return option("WithNameServers", n > 0, "a cluster needs a name server", func(c *broker.Config) { c.NameServers = n })
}

// WithReplicas gives each of the named brokers a replica that serves reads.
func WithReplicas(brokers ...string) Option {
	return plainOption(func(c *broker.Config) { c.Replicas = append(c.Replicas, brokers...) })
}

// WithDelayLevels replaces the 18 delay levels from 1 s to 2 h. A level beyond
// the list means its last, so a single short delay makes every retry quick.
func WithDelayLevels(levels ...time.Duration) Option {
	return option("WithDelayLevels", len(levels) > 0 && slices.Min(levels) >= 0, "it needs at least one delay, and none may be negative",
		func(c *broker.Config) { c.DelayLevels = slices.Clone(levels) })
}

// WithTransactionChecks sets the age at which an undecided transaction is first
// checked and the time between checks. The defaults are 6 s and 30 s.
func WithTransactionChecks(after, every time.Duration) Option {
	return option("WithTransactionChecks", after > 0 && every > 0, "both times must be positive",
		func(c *broker.Config) { c.CheckAfter, c.CheckEvery = after, every })
}

// WithoutAutoCreate makes brokers refuse topics and groups that were not
// created first, as production clusters usually do.
func WithoutAutoCreate() Option { return plainOption(func(c *broker.Config) { c.NoAutoCreate = true }) }

// WithoutSQL switches SQL92 filters off, as they are on a real broker by default.
func WithoutSQL() Option { return plainOption(func(c *broker.Config) { c.NoSQL = true }) }

// WithAccount makes brokers refuse requests that are not signed by an account.
// Repeat it for more accounts. Each may do everything.
func WithAccount(accessKey, secretKey string) Option {
	return option("WithAccount", accessKey != "" && secretKey != "", "the key and the secret must not be empty", func(c *broker.Config) {
		if c.Accounts == nil {
			c.Accounts = map[string]string{}
		}
		c.Accounts[accessKey] = secretKey
	})
}

// WithTLS makes every server speak only TLS. The certificate must be valid for 127.0.0.1.
func WithTLS(config *tls.Config) Option {
	return option("WithTLS", config != nil, "the configuration is nil", func(c *broker.Config) { c.TLS = config })
}

// WithMemoryNetwork runs the cluster without sockets, so that it works on fake
// time in a testing/synctest bubble. Clients must connect through [Cluster.Dial].
func WithMemoryNetwork() Option {
	return plainOption(func(c *broker.Config) { c.Network = new(memnet.Network) })
}
