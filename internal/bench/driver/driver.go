// Package driver runs the benchmark: it starts brokers and workers, sizes and interleaves the runs, and checks them.
// It needs Linux.
package driver

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/report"
	"github.com/rocketmq/rocketmq/internal/bench/suite"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

// Config says what to run.
type Config struct {
	// Versions are the brokers to start. Without any, the cluster that NAMESRV_ADDR names is used.
	Versions  []realcluster.Version
	Workloads []suite.Workload
	Rounds    int
	// Scale multiplies the length of every run and warm-up.
	Scale float64
	// WorkerDir holds the commands ours, apache and ceiling.
	WorkerDir string
	// ProfileDir, if set, gets the profiles of this library's worker.
	ProfileDir string
	// Record is given each workload's rows as soon as they are known.
	Record func([]report.Row) error
}

// setup tells which workloads share a broker.
type setup struct {
	security suite.Security
	// After its first transactions a 5.5.1 broker spins a core, which would slow whatever came next.
	transactions bool
}

var setups = []setup{{security: suite.Open}, {security: suite.Open, transactions: true}, {security: suite.ACL}, {security: suite.TLS}}

func setupFor(w suite.Workload) setup { return setup{w.Security, w.Kind == job.Transaction} }

// Run runs the workloads on each broker in turn.
func Run(ctx context.Context, cfg Config) error {
	if len(cfg.Versions) == 0 {
		workloads := slices.DeleteFunc(slices.Clone(cfg.Workloads), func(w suite.Workload) bool {
			if w.Security != suite.Open {
				log.Printf("%s is left out: it needs a broker of its own, so run it without NAMESRV_ADDR", w.Name)
			}
			return w.Security != suite.Open
		})
		return runStage(ctx, cfg, workloads, func() (*realcluster.Cluster, error) { return runningCluster(ctx) })
	}
	for _, version := range cfg.Versions {
		for _, setup := range setups {
			workloads := slices.DeleteFunc(slices.Clone(cfg.Workloads), func(w suite.Workload) bool {
				return setupFor(w) != setup || !w.RunsOn(version == realcluster.V5)
			})
			err := runStage(ctx, cfg, workloads, func() (*realcluster.Cluster, error) {
				log.Printf("starting RocketMQ %s", version)
				return realcluster.Start(ctx, realcluster.Config{
					Version: version, Brokers: 1, Benchmark: true, ACL: setup.security == suite.ACL, TLS: setup.security == suite.TLS,
				})
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// stage is one cluster and what runs against it.
type stage struct {
	Config
	cluster *realcluster.Cluster
	broker  *broker
	dir     string
	// A JVM lasts for the stage, so that it keeps its compiled code. A Go worker lasts for one workload.
	workers map[suite.Client]*process
	warmed  map[warmth]bool
	groups  int
}

func runStage(ctx context.Context, cfg Config, workloads []suite.Workload, open func() (*realcluster.Cluster, error)) (err error) {
	if len(workloads) == 0 {
		return nil
	}
	s := &stage{Config: cfg, workers: map[suite.Client]*process{}, warmed: map[warmth]bool{}}
	if s.dir, err = os.MkdirTemp("", "rocketmq-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.dir)) }()
	if s.cluster, err = open(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.cluster.Close()) }()
	if s.broker, err = openBroker(ctx, accessTo(s.cluster, workloads[0].Security)); err != nil {
		return err
	}
	defer s.broker.close()
	defer s.stopWorkers(suite.Clients...)

	start, firstByte := time.Now(), s.broker.logEnd
	for _, w := range workloads {
		if !w.RunsOn(s.broker.isV5()) {
			log.Printf("%s is left out: it needs RocketMQ 5", w.Name)
			continue
		}
		rows, err := s.measure(ctx, w)
		if err != nil {
			return fmt.Errorf("%s on %s: %w", w.Name, s.broker.version, err)
		}
		if err := s.Record(rows); err != nil {
			return err
		}
	}
	log.Printf("%s took %v and stored %.1f GB", s.broker.version, time.Since(start).Round(time.Second), float64(s.broker.logEnd-firstByte)/1e9)
	return nil
}

func (s *stage) scaled(d time.Duration) float64 { return d.Seconds() * s.Scale }
