package e2e

import (
	"flag"
	"maps"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rocketmq/rocketmq/internal/realcluster"
)

const (
	// parallelism replaces the default of one scenario per core, since they mostly wait.
	parallelism = "16"
	// scenarioLimit ends c.ctx. It starts once the cluster is ready.
	scenarioLimit = 5 * time.Minute
)

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", parallelism); err != nil { // the command line is parsed later, and wins
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// needs is what a scenario asks of its cluster.
type needs struct {
	realcluster.Config
	notReal, notEmbedded, private bool
}

type need func(*needs)

func onlyReal(n *needs)     { n.notEmbedded = true }
func onlyEmbedded(n *needs) { n.notReal = true }
func only4(n *needs)        { n.Version = realcluster.V4 }
func only5(n *needs)        { n.Version = realcluster.V5 }

// secured asks for ACL and TLS. The clients of c.newClient are set up for both.
func secured(n *needs) { n.ACL, n.TLS = true, true }

// proxied asks for a real 5.x cluster with a proxy. The clients of c.newClient
// go through it, and those of c.newDirectClient do not.
func proxied(n *needs) { n.Proxy, n.Version, n.notEmbedded = true, realcluster.V5, true }

// private asks for a cluster that no other scenario uses. A real one costs
// many seconds of both cores.
func private(n *needs) { n.private = true }

// privateWith is private with other settings. The embedded cluster follows
// Brokers, NameServers and Replica; add onlyReal if the scenario depends on more.
func privateWith(change func(*realcluster.Config)) need {
	return func(n *needs) {
		n.private = true
		change(&n.Config)
	}
}

// forEachCluster runs scenario as a parallel subtest for each target that meets
// its needs. It calls t.Parallel.
func forEachCluster(t *testing.T, scenario func(t *testing.T, c *cluster), needed ...need) {
	var n needs
	for _, need := range needed {
		need(&n)
	}
	if useReal && n.notReal || !useReal && n.notEmbedded {
		t.Skip("the scenario is for the other kind of cluster")
	}
	targets := make(map[string]func(*testing.T) servers)
	for _, version := range []realcluster.Version{realcluster.V4, realcluster.V5} {
		if n.Version != "" && n.Version != version {
			continue
		}
		n := n
		if n.Version = version; useReal {
			shared := reserveShared(t, n)
			targets[string(version)] = func(t *testing.T) servers { return startReal(t, n, shared) }
		} else {
			targets["embedded-"+string(version[:1])] = func(t *testing.T) servers { return startEmbedded(t, n) }
		}
	}
	t.Parallel()
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t, newCluster(t, targets[name](t)))
		})
	}
}
