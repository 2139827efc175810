// Command ceiling is the benchmark's bare socket. It replays frames that were prepared before the clock started,
// which shows what the broker can do when the client costs next to nothing. It also fills backlogs.
package main

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"net"
	"time"

	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/worker"
	"github.com/rocketmq/rocketmq/remoting"
)

// readBuffer holds any answer whole: a pull returns at most 256 KiB.
const readBuffer = 1 << 20

func main() { worker.Serve(run) }

func run(j *job.Job) (_ job.Result, err error) {
	conn, err := dial(j)
	if err != nil {
		return job.Result{}, err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	if err := conn.SetDeadline(time.Now().Add(2 * worker.Patience)); err != nil {
		return job.Result{}, err
	}
	s := socket{conn, bufio.NewReaderSize(conn, readBuffer)}
	if j.Kind.Sends() {
		return s.send(j)
	}
	return s.pull(j)
}

func dial(j *job.Job) (net.Conn, error) {
	config, err := j.TLS()
	if err != nil {
		return nil, err
	}
	if config != nil {
		return tls.Dial("tcp", j.BrokerAddr, config)
	}
	return net.Dial("tcp", j.BrokerAddr)
}

func prepare(j *job.Job, request *remoting.Command) ([]byte, error) {
	if j.AccessKey != "" {
		remoting.Credentials{AccessKey: j.AccessKey, SecretKey: j.SecretKey}.Sign(request)
	}
	return remoting.AppendFrame(nil, request)
}

type socket struct {
	conn net.Conn
	in   *bufio.Reader
}

// replay writes count requests, taking frames in turn, with depth of them in flight. read takes one answer.
// Answers that arrive together are replaced in one write.
func (s socket) replay(frames [][]byte, count, depth int, read func() error) error {
	var pending net.Buffers
	sent := 0
	for answered := range count {
		if !s.holdsAnswer() {
			for pending = pending[:0]; sent < min(count, answered+depth); sent++ {
				pending = append(pending, frames[sent%len(frames)])
			}
			unwritten := pending
			if _, err := unwritten.WriteTo(s.conn); err != nil {
				return err
			}
		}
		if err := read(); err != nil {
			return err
		}
	}
	return nil
}

func (s socket) holdsAnswer() bool {
	buffered, _ := s.in.Peek(s.in.Buffered())
	return len(buffered) >= 4 && len(buffered)-4 >= int(binary.BigEndian.Uint32(buffered))
}
