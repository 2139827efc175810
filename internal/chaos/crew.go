//go:build unix

package chaos

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/rocketmq/rocketmq/internal/history"
)

// job is what a worker does. A consumer's is also the name of its group.
type job uint8

const (
	keyed job = iota
	keyless
	manual
	ordered
	jobCount
)

func (j job) String() string { return [...]string{"keyed", "keyless", "manual", "ordered"}[j] }

func (j job) consumes() bool { return j >= manual }

func (j job) order() history.Order {
	if j == ordered {
		return history.ByKey
	}
	return history.Unordered
}

// crew lists the workers by id. The first of each job has the job's number.
var crew = [...]struct {
	name string
	job  job
}{
	{"keyed", keyed}, {"keyless", keyless},
	{"manual-1", manual}, {"ordered-1", ordered},
	{"manual-2", manual}, {"ordered-2", ordered},
}

// process is the judge's hold on one worker, across its restarts.
type process struct {
	run   *run
	id    uint8
	ready chan struct{}

	mu     sync.Mutex // guards writing to orders
	orders io.Writer

	cmd      *exec.Cmd
	exited   chan struct{}
	expected chan struct{} // closed before a SIGKILL
}

func (p *process) String() string { return crew[p.id].name }

// start returns once the worker's role has started.
func (p *process) start(ctx context.Context) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(program)
	cmd.Env = append(os.Environ(), fmt.Sprint(workerVariable, "=", p.id), "NAMESRV_ADDR="+strings.Join(p.run.cluster.NameServers(), ";"))
	cmd.Stdout, cmd.Stderr = p.run.events, p.run.log
	orders, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited, expected := make(chan struct{}), make(chan struct{})
	p.mu.Lock()
	p.orders, p.cmd, p.exited, p.expected = orders, cmd, exited, expected
	p.mu.Unlock()
	go func() {
		defer close(exited)
		err := cmd.Wait()
		select {
		case <-expected:
		default:
			if err != nil {
				p.run.abort(fmt.Errorf("%s: %w", p, err))
			}
		}
	}()
	return p.await(ctx, p.ready, "start")
}

func (p *process) await(ctx context.Context, done <-chan struct{}, what string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s did not %s: %w", p, what, context.Cause(ctx))
	}
}

func (p *process) tell(orders ...record) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return writeRecords(p.orders, p.id, orders...)
}

// rejoin has the worker shut its consumer down, and start another on the same client.
func (p *process) rejoin(ctx context.Context) error {
	if err := p.tell(record{kind: orderRejoin}); err != nil {
		return err
	}
	return p.await(ctx, p.ready, "rejoin")
}

// The rest is as in a realcluster.Process.

func (p *process) Kill() {
	if p.cmd == nil {
		return
	}
	select {
	case <-p.exited:
	default:
		close(p.expected)
		_ = p.cmd.Process.Kill() // fails only when it has just exited
		<-p.exited
	}
}

func (p *process) Stop(ctx context.Context) error {
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	return p.await(ctx, p.exited, "shut down")
}

func (p *process) Freeze() error                     { return p.cmd.Process.Signal(syscall.SIGSTOP) }
func (p *process) Thaw() error                       { return p.cmd.Process.Signal(syscall.SIGCONT) }
func (p *process) Restart(ctx context.Context) error { return p.start(ctx) }
func (p *process) Name() string                      { return p.String() }
