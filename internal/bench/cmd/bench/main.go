// Command bench compares this library with Apache's Go and Java clients on real brokers. It prints tables and writes
// build/bench.json. `make bench` builds it beside its workers and runs it. These variables steer it:
//
//	ONLY          workloads; also main (the default), more and all
//	BROKERS       4.9.7, 5.5.1
//	CLIENTS       ours, go, java, go-tuned, java-tuned, ceiling
//	ROUNDS        the runs of which the median is taken; 3 by default
//	SCALE         a factor on the length of every run; 1 by default
//	PROFILE       a folder for this library's CPU and allocation profiles, one pair for each workload
//	NAMESRV_ADDR  a running cluster to use instead; topics named bench-* stay on its first broker
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/rocketmq/rocketmq/internal/bench/driver"
	"github.com/rocketmq/rocketmq/internal/bench/report"
	"github.com/rocketmq/rocketmq/internal/bench/suite"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

const output = "build/bench.json"

func main() {
	log.SetFlags(log.Ltime)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	cfg, err := configure()
	if err != nil {
		return err
	}
	for _, dir := range []string{filepath.Dir(output), cmp.Or(cfg.ProfileDir, ".")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	var rows []report.Row
	cfg.Record = func(more []report.Row) error {
		rows = append(rows, more...)
		return report.Save(output, rows)
	}
	err = driver.Run(ctx, cfg)
	fmt.Print("\n", report.Markdown(rows))
	switch {
	case err != nil:
		return err
	case rows == nil:
		return errors.New("none of the workloads runs on these brokers")
	case slices.ContainsFunc(rows, func(r report.Row) bool { return r.Client == suite.Ours && r.Error != "" }):
		return errors.New("this library failed a workload")
	}
	return nil
}

func env(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func configure() (cfg driver.Config, err error) {
	clients, err := suite.Pick("CLIENTS", env("CLIENTS"), suite.Clients)
	if err != nil {
		return cfg, err
	}
	if cfg.Workloads, err = suite.Select(env("ONLY"), clients); err != nil {
		return cfg, err
	}
	if env("NAMESRV_ADDR") == "" {
		if cfg.Versions, err = suite.Pick("BROKERS", env("BROKERS"), []realcluster.Version{realcluster.V4, realcluster.V5}); err != nil {
			return cfg, err
		}
	} else if env("BROKERS") != "" {
		return cfg, errors.New("set BROKERS or NAMESRV_ADDR, not both")
	}
	if cfg.Rounds, err = strconv.Atoi(cmp.Or(env("ROUNDS"), "3")); err != nil || cfg.Rounds < 1 {
		return cfg, fmt.Errorf("ROUNDS: %q is not a whole number from 1 on", env("ROUNDS"))
	}
	cfg.Scale, err = strconv.ParseFloat(cmp.Or(env("SCALE"), "1"), 64)
	if valid := cfg.Scale >= 0.01 && cfg.Scale <= 10; err != nil || !valid {
		return cfg, fmt.Errorf("SCALE: %q is not a number from 0.01 to 10", env("SCALE"))
	}
	self, err := os.Executable()
	cfg.WorkerDir, cfg.ProfileDir = filepath.Dir(self), env("PROFILE")
	return cfg, err
}
