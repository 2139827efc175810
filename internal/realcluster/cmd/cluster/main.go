// Command cluster runs a real RocketMQ name server and two brokers on loopback until it is interrupted.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/rocketmq/rocketmq/internal/realcluster"
)

func main() {
	version := flag.String("version", string(realcluster.V5), fmt.Sprintf("RocketMQ version: %s or %s", realcluster.V4, realcluster.V5))
	port := flag.Int("port", 9876, "the name server's port; 0 picks a free one")
	benchmark := flag.Bool("benchmark", false, "run one broker with production settings, for make bench")
	flag.Parse()
	cfg := realcluster.Config{Version: realcluster.Version(*version), NameServerPort: *port, Benchmark: *benchmark}
	if cfg.Benchmark {
		cfg.Brokers = 1
	}
	if err := run(cfg); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(cfg realcluster.Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	fmt.Printf("Starting RocketMQ %s. The first run fetches its jars with Maven.\n", cfg.Version)
	cluster, err := realcluster.Start(ctx, cfg)
	if err != nil {
		return err
	}
	for _, broker := range cluster.Brokers() {
		fmt.Printf("%s is at %s\n", broker.Name(), broker.Addr())
	}
	fmt.Printf("\n    export NAMESRV_ADDR=%s\n\nCtrl-C stops the cluster and deletes its messages.\n", strings.Join(cluster.NameServers(), ";"))
	<-ctx.Done()
	return cluster.Close()
}
