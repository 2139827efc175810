package main

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/worker"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// fullPull is the most that a broker returns.
const fullPull = 32

// pull fetches the backlog in full pulls, and reads no more of a record than its size, queue and offset.
func (s socket) pull(j *job.Job) (job.Result, error) {
	var frames [][]byte
	topic, perQueue := j.Topics[0], j.Count/j.Queues
	for n := 0; n < perQueue+fullPull; n += fullPull {
		for queue, from := range j.From {
			// No answer crosses the end of a queue file, which falls on a multiple of fullPull.
			aligned := from - from%fullPull + int64(n)
			first, end := max(aligned, from), min(aligned+fullPull, from+int64(perQueue))
			if first >= end {
				continue
			}
			frame, err := prepare(j, protocol.Pull{
				Group:        j.Group,
				Queue:        rocketmq.Queue{Topic: topic, Broker: j.Broker, ID: queue},
				Offset:       first,
				Count:        int(end - first),
				Subscription: &protocol.Subscription{Expression: "*", Type: "TAG"},
			}.Command())
			if err != nil {
				return job.Result{}, err
			}
			frames = append(frames, frame)
		}
	}
	tally := worker.NewTally(j)
	err := s.replay(frames, len(frames), j.Tuning.Depth, func() error {
		prefix, err := s.in.Peek(4)
		if err != nil {
			return err
		}
		frame, err := s.in.Peek(4 + int(binary.BigEndian.Uint32(prefix)))
		if err != nil {
			return err
		}
		records := frame[8+binary.BigEndian.Uint32(frame[4:])&0xFFFFFF:]
		if len(records) == 0 {
			return fmt.Errorf("a pull returned no records: %q", frame[8:])
		}
		for ; len(records) > 0; records = records[binary.BigEndian.Uint32(records):] {
			tally.See(topic, int(binary.BigEndian.Uint32(records[12:])), int64(binary.BigEndian.Uint64(records[20:])), 0)
		}
		_, err = s.in.Discard(len(frame))
		return err
	})
	if err != nil {
		return job.Result{}, err
	}
	return tally.Wait(time.Second)
}
