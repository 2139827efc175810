package suite_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/suite"
)

func selected(t *testing.T, only string, clients ...suite.Client) map[string][]suite.Client {
	t.Helper()
	workloads, err := suite.Select(only, clients)
	require.NoError(t, err)
	byName := map[string][]suite.Client{}
	for _, w := range workloads {
		byName[w.Name] = w.Clients
	}
	return byName
}

func TestSelect(t *testing.T) {
	ours, both := []suite.Client{suite.Ours}, []suite.Client{suite.Ours, suite.Java}
	assert.Len(t, selected(t, "", suite.Clients...), 9)
	assert.Len(t, selected(t, " , ", suite.Clients...), 9)
	assert.Len(t, selected(t, "all", suite.Clients...), len(suite.Workloads()))
	assert.Equal(t, map[string][]suite.Client{"async-1k": both, "push-128": both, "rtt-1k": both},
		selected(t, " RTT-1k,async-1k  push-128,\r\n", both...))

	more := selected(t, "more", both...)
	assert.NotContains(t, more, "rtt-1k")
	assert.Equal(t, ours, more["idle-640"])
}

func TestBaselineRunsAsLongAsItsWorkload(t *testing.T) {
	for _, w := range suite.Workloads() {
		if w.Base != "" {
			base := w.Baseline()
			assert.Equal(t, w.Base, base.Name)
			assert.Equal(t, w.Length, base.Length)
			assert.Equal(t, w.Size, base.Size, "the two share a file of bodies")
		}
	}
}

func TestSelectRefuses(t *testing.T) {
	_, err := suite.Select("push-1k,push-2k", suite.Clients)
	require.ErrorContains(t, err, `"push-2k"`)
	require.ErrorContains(t, err, "sync64-16k", "the error lists the names")
	_, err = suite.Select("idle-640", []suite.Client{suite.Java})
	require.ErrorContains(t, err, "none of the clients")
}

func TestCeilingKeepsTheLimitOnMessagesInFlight(t *testing.T) {
	workloads, err := suite.Select("main", suite.Clients)
	require.NoError(t, err)
	for _, w := range workloads {
		for _, tuning := range suite.Ceiling.Tunings(w, true) {
			if w.Kind == job.Async || w.Kind == job.Sync {
				assert.Equal(t, w.InFlight(), tuning.Batch*tuning.Depth, w.Name)
			} else {
				assert.LessOrEqual(t, 32*tuning.Depth, 1000*w.Queues, w.Name)
			}
		}
	}
}
