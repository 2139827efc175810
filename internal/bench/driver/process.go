package driver

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/suite"
	"github.com/rocketmq/rocketmq/internal/bench/worker"
)

//go:embed java/*.java
var javaSources embed.FS

// process is a running worker. It exits when its input closes.
type process struct {
	cmd     *exec.Cmd
	input   io.WriteCloser
	results *json.Decoder
}

func isJVM(c suite.Client) bool { return c == suite.Java || c == suite.JavaTuned }

func (s *stage) command(ctx context.Context, c suite.Client, workload string) (*exec.Cmd, error) {
	if isJVM(c) {
		return s.cluster.JavaCommand(ctx, javaSources, "java", append(c.JVMFlags(), "-Xlog:disable", "Worker")...)
	}
	name := string(c)
	if c == suite.Go || c == suite.GoTuned {
		name = "apache"
	}
	cmd := exec.Command(filepath.Join(s.WorkerDir, name))
	cmd.Env = append(os.Environ(), "HOME="+s.dir, "NAMESRV_ADDR="+s.broker.access.NameServer)
	if c == suite.Ours && s.ProfileDir != "" {
		cmd.Args = append(cmd.Args, "-profile", filepath.Join(s.ProfileDir, s.broker.version+"-"+workload))
	}
	return cmd, nil
}

func startProcess(cmd *exec.Cmd) (*process, error) {
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.Stderr = os.Stderr
	return &process{cmd, input, json.NewDecoder(output)}, cmd.Start()
}

// execute gives a job to a client's worker, which it starts if need be, and ends if the job fails.
func (s *stage) execute(ctx context.Context, c suite.Client, workload string, j *job.Job) (job.Result, error) {
	if s.workers[c] == nil {
		cmd, err := s.command(ctx, c, workload)
		if err != nil {
			return job.Result{}, err
		}
		p, err := startProcess(cmd)
		if err != nil {
			return job.Result{}, err
		}
		s.workers[c] = p
	}
	result, err := s.workers[c].ask(ctx, j)
	if err != nil {
		s.stopWorkers(c)
	} else if result.Error != "" {
		err = errors.New(result.Error)
	}
	return result, err
}

func (p *process) ask(ctx context.Context, j *job.Job) (result job.Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*worker.Patience+time.Duration(j.Seconds)*time.Second)
	defer cancel()
	defer context.AfterFunc(ctx, p.kill)()
	if err = json.NewEncoder(p.input).Encode(j); err == nil {
		err = p.results.Decode(&result)
	}
	if err != nil {
		return result, fmt.Errorf("the worker did not answer: %w", cmp.Or(ctx.Err(), err))
	}
	return result, nil
}

func (p *process) kill() { _ = p.cmd.Process.Kill() } // fails only if it has exited

func (s *stage) stopWorkers(clients ...suite.Client) {
	for _, c := range clients {
		p := s.workers[c]
		if p == nil {
			continue
		}
		delete(s.workers, c)
		maps.DeleteFunc(s.warmed, func(w warmth, _ bool) bool { return w.client == c })
		overdue := time.AfterFunc(worker.Patience, p.kill)
		if err := errors.Join(p.input.Close(), p.cmd.Wait()); err != nil {
			log.Printf("the worker for %s: %v", c, err)
		}
		overdue.Stop()
	}
}
