package worker

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/bench/job"
)

func TestTallyTakesNoRepeatForAMissingMessage(t *testing.T) {
	tally := NewTally(&job.Job{Topics: []string{"a", "b"}, Queues: 1, From: []int64{7, 500}, Count: 100, Stride: 10})
	for i := range int64(50) {
		tally.See("a", 0, 7+10*i, 0)
		tally.See("b", 0, 500+10*max(1, i), 0)
	}
	_, err := tally.Wait(time.Millisecond)
	require.ErrorContains(t, err, "1 of 100 messages did not arrive")
	tally.See("b", 0, 500, 0)
	_, err = tally.Wait(Patience)
	require.NoError(t, err)
}

func TestTallyReportsStrays(t *testing.T) {
	tally := NewTally(&job.Job{Topics: []string{"a"}, Queues: 1, From: []int64{5}, Count: 1, Stride: 10})
	for _, offset := range []int64{4, 6, 15, 5} {
		tally.See("a", 0, offset, 0)
	}
	_, err := tally.Wait(Patience)
	require.ErrorContains(t, err, "3 messages arrived that were not asked for")
}

func TestAsyncKeepsItsLimitAndReportsFailures(t *testing.T) {
	j := &job.Job{Kind: job.Async, Topics: []string{"a"}, BodyFile: filepath.Join(t.TempDir(), "bodies"), Size: 1, Lead: 10, Count: 2000, InFlight: 8}
	require.NoError(t, os.WriteFile(j.BodyFile, []byte("xyz"), 0o600))
	var (
		open      atomic.Int64
		sent      int
		callbacks sync.WaitGroup
	)
	refused := errors.New("refused")
	_, err := Client{Produce: func(_ *job.Job, done func(error)) (Producer, error) {
		return Producer{Stop: func() error { callbacks.Wait(); return nil }, SendAsync: func(*rocketmq.Message) error {
			assert.LessOrEqual(t, open.Add(1), int64(j.InFlight))
			var outcome error
			if sent++; sent == 1000 {
				outcome = refused
			}
			callbacks.Go(func() {
				open.Add(-1)
				done(outcome)
			})
			return nil
		}}, nil
	}}.Run(j)
	require.ErrorIs(t, err, refused)
	assert.Equal(t, j.Lead+j.Count, sent)
}
