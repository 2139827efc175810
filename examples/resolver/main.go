// Command resolver finds its name servers through a resolver of its own, here a
// file that a deployment tool could rewrite at any time, and checks the
// connection as a readiness probe would.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/rocketmqtest"
)

// fileResolver is the path of a file that lists name servers.
type fileResolver string

// Resolve is called on first use, then every 30 s and when no name server answers.
func (path fileResolver) Resolve(context.Context) ([]string, error) {
	list, err := os.ReadFile(string(path))
	return []string{string(list)}, err // the client splits lines and lists itself
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	addrs := os.Getenv("NAMESRV_ADDR")
	if addrs == "" {
		cluster, err := rocketmqtest.New()
		if err != nil {
			return err
		}
		defer cluster.Close()
		addrs = strings.Join(cluster.NameServers(), "\n")
	}
	dir, err := os.MkdirTemp("", "resolver")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "name-servers.txt")

	// For an HTTP address server there is client.WithNameServerEndpoint(url, nil).
	c, err := client.New(client.WithResolver(fileResolver(path)))
	if err != nil {
		return err
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()

	fmt.Println("before the file exists:", c.Check(ctx))
	if err := os.WriteFile(path, []byte(addrs), 0o600); err != nil {
		return err
	}
	if err := c.Check(ctx); err != nil {
		return err
	}
	fmt.Println("ready, through", addrs)
	return nil
}
