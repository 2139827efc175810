// Package worker is the part that the Go worker processes share: the loops that load a client, and the clocks.
package worker

import (
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"

	"github.com/rocketmq/rocketmq/internal/bench/job"
)

// Serve is a worker's main function. It runs the jobs on standard input until that ends.
func Serve(run func(*job.Job) (job.Result, error)) {
	profile := flag.String("profile", "", "write PREFIX.cpu.pprof and PREFIX.allocs.pprof")
	flag.Parse()
	serve := func() error { return serveJobs(run) }
	var err error
	if *profile == "" {
		err = serve()
	} else {
		err = profiled(*profile, serve)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func serveJobs(run func(*job.Job) (job.Result, error)) error {
	jobs, results := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var j job.Job
		if err := jobs.Decode(&j); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if j.Tuning.GCPercent > 0 {
			debug.SetGCPercent(j.Tuning.GCPercent)
		}
		result, err := run(&j)
		if err != nil {
			result.Error = err.Error()
		}
		runtime.GC() // now, and not during another client's run
		if err := results.Encode(result); err != nil {
			return err
		}
	}
}

func profiled(prefix string, work func() error) error {
	cpu, err := os.Create(prefix + ".cpu.pprof")
	if err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(cpu); err != nil {
		return errors.Join(err, cpu.Close())
	}
	err = work()
	pprof.StopCPUProfile()
	if err := errors.Join(err, cpu.Close()); err != nil {
		return err
	}
	allocs, err := os.Create(prefix + ".allocs.pprof")
	if err != nil {
		return err
	}
	return errors.Join(pprof.Lookup("allocs").WriteTo(allocs, 0), allocs.Close())
}
