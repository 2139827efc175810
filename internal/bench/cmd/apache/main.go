// Command apache is the benchmark's worker for github.com/apache/rocketmq-client-go.
package main

import (
	"fmt"
	"os"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/worker"
)

func main() {
	rlog.SetLogLevel("fatal")
	worker.Serve(worker.Client{Produce: produce, Consume: consume}.Run)
}

var instances int

// instanceName returns a new name, since clients of one name share their connections.
func instanceName() string {
	instances++
	return fmt.Sprintf("bench-%d-%d", os.Getpid(), instances)
}

func resolver(j *job.Job) primitive.NsResolver {
	return primitive.NewPassthroughResolver([]string{j.NameServer})
}

func credentials(j *job.Job) primitive.Credentials {
	return primitive.Credentials{AccessKey: j.AccessKey, SecretKey: j.SecretKey}
}
