package broker

import (
	"cmp"
	"crypto/tls"
	"time"

	"github.com/rocketmq/rocketmq/internal/broker/memnet"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// Version is the release line that a cluster imitates.
type Version int

// The release lines.
const (
	V5 Version = iota
	V4
)

// ClusterName is the name of the cluster that all brokers belong to.
const ClusterName = "DefaultCluster"

const (
	maxServers = 26 // brokers are named by letter

	defaultCheckAfter = 6 * time.Second
	defaultCheckEvery = 30 * time.Second
)

// Config describes a cluster. The zero value is one name server and two 5.x brokers.
type Config struct {
	Version              Version
	Brokers, NameServers int
	// Replicas names the brokers that have a replica, with id 1, that serves reads.
	Replicas []string
	// DelayLevels replaces RocketMQ's 18 levels from 1 s to 2 h.
	DelayLevels []time.Duration
	// CheckAfter is the age at which an undecided transaction is first checked,
	// and CheckEvery the time between checks. The defaults are 6 s and 30 s.
	CheckAfter, CheckEvery time.Duration
	// NoAutoCreate stops sends from creating topics and requests from creating groups.
	NoAutoCreate bool
	// NoSQL switches SQL92 filters off.
	NoSQL bool
	// Accounts maps access keys to secrets. With any, brokers check signatures.
	Accounts map[string]string
	// TLS makes every server speak TLS and nothing else.
	TLS *tls.Config
	// Network replaces loopback sockets.
	Network *memnet.Network
}

func (c Config) withDefaults() (Config, error) {
	c.Brokers, c.NameServers = cmp.Or(c.Brokers, 2), cmp.Or(c.NameServers, 1)
	c.CheckAfter, c.CheckEvery = cmp.Or(c.CheckAfter, defaultCheckAfter), cmp.Or(c.CheckEvery, defaultCheckEvery)
	if len(c.DelayLevels) == 0 {
		for _, seconds := range []time.Duration{1, 5, 10, 30, 60, 120, 180, 240, 300, 360, 420, 480, 540, 600, 1200, 1800, 3600, 7200} {
			c.DelayLevels = append(c.DelayLevels, seconds*time.Second)
		}
	}
	switch {
	case c.Version != V4 && c.Version != V5:
		return c, protocol.Invalid("version", "%d is neither V4 nor V5", c.Version)
	case c.Brokers < 1 || c.Brokers > maxServers:
		return c, protocol.Invalid("number of brokers", "%d is outside 1 to %d", c.Brokers, maxServers)
	case c.NameServers < 1 || c.NameServers > maxServers:
		return c, protocol.Invalid("number of name servers", "%d is outside 1 to %d", c.NameServers, maxServers)
	}
	return c, nil
}

// release returns the version's number and name in RocketMQ's own list.
func (v Version) release() (int32, string) {
	if v == V4 {
		return 407, "V4_9_7"
	}
	return 515, "V5_5_1"
}
