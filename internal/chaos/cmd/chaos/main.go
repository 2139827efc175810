//go:build unix

// Command chaos is `make chaos` and, with -soak, `make soak`. See docs/testing.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"

	"github.com/rocketmq/rocketmq/internal/chaos"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

func main() {
	chaos.ServeIfWorker()
	if err := run(); err != nil {
		fmt.Println("FAIL:", err)
		os.Exit(1)
	}
	fmt.Println("PASS")
}

func run() error {
	version := flag.String("version", "", "the only RocketMQ version to run (default both)")
	seed := flag.Uint64("seed", uint64(rand.Uint32()), "chooses the faults")
	messages := flag.Int("messages", 5_000_000, "the least number of messages, over all versions")
	faults := flag.Int("faults", 100, "the least number of faults, over all versions")
	soak := flag.Duration("soak", 0, "soak each version for this long instead")
	flag.Parse()
	if *messages < 1000 || *faults < 0 || *soak < 0 {
		return errors.New("it takes at least 1000 messages, and no negative count or time")
	}
	versions := []realcluster.Version{realcluster.V4, realcluster.V5}
	if *version != "" {
		versions = []realcluster.Version{realcluster.Version(*version)}
	}
	share := func(total int) int { return (total + len(versions) - 1) / len(versions) }

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Printf("SEED=%d\n", *seed)
	var errs []error
	for _, v := range versions {
		if *soak > 0 {
			errs = append(errs, chaos.Soak(ctx, v, *seed, *soak, os.Stdout))
		} else {
			errs = append(errs, chaos.Chaos(ctx, v, *seed, share(*messages), share(*faults), os.Stdout))
		}
	}
	return errors.Join(errs...)
}
