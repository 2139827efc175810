package realcluster

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"go.uber.org/atomic"
)

// command is a line of the peer's input. Op decides which fields count.
type command struct {
	ID            int64
	Op            string
	Access        Access
	Messages      []Message
	TimeoutMillis int64
	Consumer      int64
	Config        ConsumerConfig
	Allocation    Allocation
	Queues        []Queue
	ClientIDs     []string
}

// event is a line of the peer's output: the outcome of command ID, or a message that Consumer received.
type event struct {
	ID       int64
	Result   json.RawMessage
	Error    string
	Consumer int64
	Received *Received
}

// peerJVM is the process behind a cluster's peers.
type peerJVM struct {
	run     *child
	logPath string
	lastID  atomic.Int64

	writeMu sync.Mutex
	input   *json.Encoder

	ended   chan struct{} // closed once the output has been read to its end
	readErr error

	mu        sync.Mutex
	calls     map[int64]chan event
	consumers map[int64]*Consumer
}

func (c *Cluster) startPeerJVM(ctx context.Context) (_ *peerJVM, err error) {
	home, err := os.MkdirTemp(c.dir, "peer-")
	if err != nil {
		return nil, err
	}
	if err := c.writeHome(home, "WARN"); err != nil {
		return nil, err
	}
	j := &peerJVM{
		logPath:   filepath.Join(home, "output.log"),
		ended:     make(chan struct{}),
		calls:     map[int64]chan event{},
		consumers: map[int64]*Consumer{},
	}
	log, err := os.Create(j.logPath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // the JVM writes to its own copy

	// The JVM's own warnings would otherwise go to standard output, among the events.
	flags := []string{"-Xlog:disable", "-Xlog:all=warning:stderr", "-Drocketmq.client.rebalance.waitInterval=1000", "Peer"}
	cmd := c.java(home, slices.Concat(quickJVMFlags, flags)...)
	cmd.Stderr = log
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if j.run, err = spawn(cmd); err != nil {
		return nil, err
	}
	j.input = json.NewEncoder(input)
	go j.readEvents(output)
	if _, err := call[bool](ctx, j, command{Op: "ping"}); err != nil {
		j.close()
		return nil, err
	}
	return j, nil
}

func (j *peerJVM) readEvents(output io.Reader) {
	defer close(j.ended)
	decoder := json.NewDecoder(output)
	for {
		var e event
		if j.readErr = decoder.Decode(&e); j.readErr != nil {
			j.run.kill()
			return
		}
		j.mu.Lock()
		if consumer := j.consumers[e.Consumer]; consumer != nil && e.Received != nil {
			consumer.add(*e.Received)
		} else if outcome := j.calls[e.ID]; outcome != nil {
			outcome <- e
		}
		j.mu.Unlock()
	}
}

// call runs one command and decodes its result.
func call[Result any](ctx context.Context, j *peerJVM, cmd command) (result Result, err error) {
	cmd.ID = j.lastID.Inc()
	outcome := make(chan event, 1)
	j.mu.Lock()
	j.calls[cmd.ID] = outcome
	j.mu.Unlock()
	defer func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		delete(j.calls, cmd.ID)
	}()

	j.writeMu.Lock()
	err = j.input.Encode(cmd)
	j.writeMu.Unlock()
	if err != nil {
		return result, j.failure(cmd.Op, err)
	}
	select {
	case e := <-outcome:
		if e.Error != "" {
			return result, &JavaError{Exception: e.Error}
		}
		err = json.Unmarshal(e.Result, &result)
		return result, err
	case <-j.ended:
		return result, j.failure(cmd.Op, j.readErr)
	case <-ctx.Done():
		return result, j.failure(cmd.Op, ctx.Err())
	}
}

func (j *peerJVM) failure(op string, err error) error {
	return fmt.Errorf("realcluster: Java peer: %s: %w; its log ends:\n%s", op, err, logTail(j.logPath))
}

func (j *peerJVM) close() {
	j.run.kill()
	<-j.ended
}
