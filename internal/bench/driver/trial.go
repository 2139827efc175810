package driver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/report"
	"github.com/rocketmq/rocketmq/internal/bench/suite"
)

const (
	// pacedRate is the messages a second at which latency is measured.
	pacedRate = 1000
	// sendUnit is a multiple of every batch that the ceiling sends.
	sendUnit = 512
	// recordOverhead is about what a broker stores besides the body.
	recordOverhead = 200
	blockedBytes   = 2 << 30
)

// trial is one workload on one stage.
type trial struct {
	*stage
	suite.Workload
	topics   []string
	bodyFile string
	memory   float64 // the machine's, in bytes
	delay    *delayProxy
}

func (s *stage) newTrial(ctx context.Context, w suite.Workload) (*trial, error) {
	memory, err := job.ProcBytes("/proc/meminfo", "MemTotal")
	if err != nil {
		return nil, err
	}
	t := &trial{stage: s, Workload: w, bodyFile: filepath.Join(s.dir, "bodies"), memory: float64(memory)}
	if err := os.WriteFile(t.bodyFile, bodies(w.Size), 0o600); err != nil {
		return nil, err
	}
	if t.topics, err = s.broker.createTopics(ctx, w); err != nil {
		return nil, err
	}
	if w.RoundTrip > 0 {
		t.delay, err = startDelayProxy(s.broker.access, w.RoundTrip)
	}
	return t, err
}

func (t *trial) close() {
	t.stopWorkers(suite.Ours, suite.Go, suite.GoTuned, suite.Ceiling)
	if t.delay != nil {
		t.delay.close()
	}
}

func (t *trial) newJob() *job.Job {
	t.groups++
	return &job.Job{
		Kind: t.Kind, Access: t.broker.access, Topics: t.topics, Queues: t.Queues,
		Group:    fmt.Sprintf("bench-%d-%d", os.Getpid(), t.groups),
		BodyFile: t.bodyFile, Size: t.Size, InFlight: t.InFlight(), Keys: t.Keys, Stride: t.Stride,
	}
}

// fit returns the nearest count that divides evenly and keeps within the bounds on disk and memory.
func (t *trial) fit(count float64) int {
	size := t.Size
	if t.Compressed() {
		size /= 3
	}
	bytes, unit := min(1.5e9, backlogShare*t.memory), t.Queues*t.Topics
	switch {
	case t.Kind == job.Blocked:
		return max(1, int(min(1, t.Scale)*blockedBytes)/t.Size/unit) * unit
	case t.Kind.Sends() && t.Section == suite.Main:
		bytes, unit = 350e6, sendUnit
	case t.Kind.Sends():
		bytes, unit = 120e6, 1
	case t.Section == suite.Scaling:
		bytes = 120e6
	case t.Section != suite.Main:
		bytes = 500e6
	}
	return max(1, int(min(count, bytes/float64((size+recordOverhead)*t.Stride)))/unit) * unit
}

// run has a client send or consume count messages, checks the outcome, and lets the broker settle.
func (t *trial) run(ctx context.Context, c suite.Client, tuning job.Tuning, count int, paced bool) (report.Round, error) {
	j := t.newJob()
	j.Tuning, j.Count, j.Seconds = tuning, count, t.scaled(t.Length)
	if paced {
		j.Rate = pacedRate
	}
	if t.delay != nil {
		j.NameServer, j.BrokerAddr = t.delay.nameServer, t.delay.broker
	}
	var (
		ranges []admin.QueueRange
		behind int
		err    error
	)
	if t.Kind.Sends() {
		j.Lead = min(sendUnit, max(1, 8<<20/t.Size))
		ranges, err = t.broker.ranges(ctx, t.topics)
	} else {
		behind = count / (t.Queues * t.Topics) * t.Stride
		ranges, err = t.backlog(ctx, behind)
	}
	if err != nil {
		return report.Round{}, err
	}
	if t.Kind.Consumes() {
		defer t.broker.deleteGroup(ctx, j.Group)
		if err := t.broker.createGroup(ctx, j, ranges, behind); err != nil {
			return report.Round{}, err
		}
	}

	logStart := t.broker.logEnd
	result, err := t.execute(ctx, c, t.Name, j)
	if err := errors.Join(err, t.broker.settle(ctx)); err != nil {
		return report.Round{}, err
	}
	round := report.NewRound(result, count)
	if t.Kind.Sends() {
		err = t.broker.awaitStored(ctx, t.topics, ranges, j.Lead+count)
		round.StoredBytes = float64(t.broker.logEnd-logStart) / float64(j.Lead+count)
	}
	return round, err
}
