//go:build real

package examples

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq/internal/realcluster"
)

func TestExamples(t *testing.T) {
	for _, version := range []realcluster.Version{realcluster.V4, realcluster.V5} {
		t.Run(string(version), func(t *testing.T) {
			cluster, err := realcluster.Start(t.Context(), realcluster.Config{Version: version})
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, cluster.Close()) })
			runAll(t, cluster.NameServers(), version == realcluster.V5)
		})
	}
}
