//go:build unix && real

package chaos

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq/internal/realcluster"
)

func TestMain(m *testing.M) {
	ServeIfWorker()
	os.Exit(m.Run())
}

// No ordered member is killed, since its locks would take a minute to lapse.
func TestNothingIsLostUnderFaults(t *testing.T) {
	const brief = 300 * time.Millisecond
	faults := []fault{
		{harm: kill, target: manualMember},
		{harm: kill, target: master, meanwhile: &fault{harm: terminate, target: manualMember, index: 1}},
		{harm: terminate, target: orderedMember},
		{harm: freeze, target: master, index: 1, lasts: brief, meanwhile: &fault{harm: freeze, target: nameServer, lasts: brief}},
		{harm: cut, target: master, index: 1, lasts: brief},
		{harm: silence, target: manualMember, lasts: brief},
		{harm: freeze, target: orderedMember, index: 1, lasts: brief},
	}
	for _, version := range []realcluster.Version{realcluster.V4, realcluster.V5} {
		t.Run(string(version), func(t *testing.T) {
			require.NoError(t, endure(t.Context(), version, faults, 50_000, t.Output()))
		})
	}
}
