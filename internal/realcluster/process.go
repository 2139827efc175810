package realcluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	bootTimeout  = 3 * time.Minute
	pollInterval = 50 * time.Millisecond
)

// role is what differs between the kinds of server.
type role struct {
	mainClass     string
	settingsFlag  string
	bootedLine    string
	benchmarkHeap string
}

var (
	nameServerRole = role{"org.apache.rocketmq.namesrv.NamesrvStartup", "-c", "boot success", "256m"}
	brokerRole     = role{"BrokerMain", "-c", "boot success", "2g"}
	proxyRole      = role{"org.apache.rocketmq.proxy.ProxyStartup", "-pc", "startup successfully", "1g"}
)

// Process is one server of a cluster. It keeps its port and its store across restarts.
type Process struct {
	cluster *Cluster
	role    role
	name    string
	home    string
	port    int
	release func() error // gives the port back

	mu     sync.Mutex
	run    *child
	input  io.Writer
	booted bool
	frozen bool
	closed bool
}

// newProcess reserves a port for a server, unless port names one.
func (c *Cluster) newProcess(r role, name string, port int) (*Process, error) {
	p := &Process{cluster: c, role: r, name: name, home: filepath.Join(c.dir, name), port: port}
	var err error
	if port == 0 {
		p.port, p.release, err = reservePort()
	} else {
		p.release, err = func() error { return nil }, checkFree(port)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Process) configure(text string) error {
	if err := p.cluster.writeHome(p.home, "WARN"); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(p.home, settingsFile), []byte(text), 0o600)
}

// Name returns the server's name, which for a master is its broker name.
func (p *Process) Name() string { return p.name }

// Addr returns the host and port that the server takes remoting requests on.
func (p *Process) Addr() string { return net.JoinHostPort(loopback, strconv.Itoa(p.port)) }

// Log returns the last warnings and errors of the server's latest run.
func (p *Process) Log() string { return logTail(p.logPath()) }

func (p *Process) logPath() string { return filepath.Join(p.home, "output.log") }

// Kill ends the server with SIGKILL and waits until it is gone.
func (p *Process) Kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.run.kill()
}

// Stop asks the server to shut down with SIGTERM and waits until it is gone.
func (p *Process) Stop(ctx context.Context) error {
	p.mu.Lock()
	run := p.run
	p.booted = false
	p.mu.Unlock()
	if !run.running() {
		return nil
	}
	// A frozen process would not see the request.
	err := errors.Join(setFrozen(run.process, false), run.process.Signal(syscall.SIGTERM))
	if err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("realcluster: stop %s: %w", p.name, err)
	}
	select {
	case <-run.exited:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("realcluster: stop %s: %w", p.name, ctx.Err())
	}
}

// Freeze suspends the server with SIGSTOP: its connections stay open and nothing answers.
func (p *Process) Freeze() error { return p.freeze(true) }

// Thaw resumes a frozen server.
func (p *Process) Thaw() error { return p.freeze(false) }

func (p *Process) freeze(frozen bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.run.running() {
		return fmt.Errorf("realcluster: %s is not running", p.name)
	}
	if err := setFrozen(p.run.process, frozen); err != nil {
		return fmt.Errorf("realcluster: signal %s: %w", p.name, err)
	}
	p.frozen = frozen
	return nil
}

// Restart boots the server again, first stopping it as Stop does if it still runs. It returns once the server is
// ready and the brokers that are up are registered at the name servers that are up.
func (p *Process) Restart(ctx context.Context) error {
	if err := p.Stop(ctx); err != nil {
		return err
	}
	return p.start(ctx)
}

func (p *Process) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	run, err := p.launch()
	if err != nil {
		return err
	}
	for {
		unready := p.checkReady(ctx)
		if unready == nil {
			return nil
		}
		select {
		case <-time.After(pollInterval):
		case <-run.exited:
			return fmt.Errorf("realcluster: %s exited while booting; its log ends:\n%s", p.name, p.Log())
		case <-ctx.Done():
			return fmt.Errorf("realcluster: %s is not ready (%w): %w; its log ends:\n%s", p.name, unready, ctx.Err(), p.Log())
		}
	}
}

func (p *Process) launch() (*child, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.run.running() {
		return nil, fmt.Errorf("realcluster: %s is closed or already running", p.name)
	}
	flags := quickJVMFlags
	if p.cluster.cfg.Benchmark {
		flags = []string{"-XX:+UseG1GC", "-Xms" + p.role.benchmarkHeap, "-Xmx" + p.role.benchmarkHeap}
	}
	cmd := p.cluster.java(p.home, slices.Concat(flags, []string{p.role.mainClass, p.role.settingsFlag, settingsFile})...)
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	log, err := os.Create(p.logPath())
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = log, log
	p.run, err = spawn(cmd)
	p.input, p.booted, p.frozen = input, false, false
	return p.run, errors.Join(err, log.Close())
}

func (p *Process) checkReady(ctx context.Context) error {
	log, err := os.ReadFile(p.logPath())
	if err != nil {
		return err
	}
	if !bytes.Contains(log, []byte(p.role.bootedLine)) {
		return errors.New("still booting")
	}
	p.mu.Lock()
	p.booted = true
	p.mu.Unlock()
	return p.cluster.checkRegistered(ctx)
}

// Prompt asks a running broker to register at its name servers now, and a replica to copy its master's topics too.
func (p *Process) Prompt() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := io.WriteString(p.input, "\n")
	return err
}

// up reports whether the server can be expected to answer.
func (p *Process) up() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.booted && !p.frozen && p.run.running()
}

func (p *Process) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.run.kill()
	return p.release()
}
