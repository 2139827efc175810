package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/worker"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// send stores Lead and Count messages, both multiples of the batch size, in the queues in turn.
func (s socket) send(j *job.Job) (job.Result, error) {
	frames, err := sendFrames(j)
	if err != nil {
		return job.Result{}, err
	}
	read := func() error {
		answer, err := remoting.ReadFrame(s.in)
		if err != nil {
			return err
		}
		return answer.Err(j.BrokerAddr)
	}
	if err := s.replay(frames, j.Lead/j.Tuning.Batch, j.Tuning.Depth, read); err != nil {
		return job.Result{}, err
	}
	meter := worker.StartMeter()
	err = s.replay(frames, j.Count/j.Tuning.Batch, j.Tuning.Depth, read)
	return meter.Stop(), err
}

// sendFrames returns the same number of batches for each queue, and enough of them to use every body.
func sendFrames(j *job.Job) ([][]byte, error) {
	bodies, err := j.Bodies()
	if err != nil {
		return nil, err
	}
	codec := protocol.Uncompressed
	if j.Tuning.Codec != "" {
		codec = protocol.Zlib
		for i := range bodies {
			if bodies[i], err = codec.Compress(nil, bodies[i]); err != nil {
				return nil, err
			}
		}
	}
	var frames [][]byte
	for n := 0; n < len(bodies); {
		for _, topic := range j.Topics {
			for queue := range j.Queues {
				request := protocol.Send{
					Group:   j.Group,
					Queue:   rocketmq.Queue{Topic: topic, Broker: j.Broker, ID: queue},
					SysFlag: protocol.SysFlag(codec),
					BornAt:  time.Now(),
					Batch:   true,
				}
				for i := range j.Tuning.Batch {
					request.Body = appendEntry(request.Body, bodies[n%len(bodies)], properties(j, queue, i))
					n++
				}
				frame, err := prepare(j, request.Command())
				if err != nil {
					return nil, err
				}
				frames = append(frames, frame)
			}
		}
	}
	return frames, nil
}

// properties are those of the i-th entry of a batch. Like any client's message it has an id, which the broker indexes.
func properties(j *job.Job, queue, i int) []byte {
	p := protocol.AppendProperty(nil, protocol.PropUniqueKey, fmt.Sprintf("%016X%016X", rand.Uint64(), rand.Uint64()))
	if j.Keys > 0 {
		p = protocol.AppendProperty(p, protocol.PropShardingKey, fmt.Sprint("key-", rand.N(j.Keys/j.Queues)*j.Queues+queue))
	}
	if j.Stride > 1 {
		tag := "common"
		if i%j.Stride == 0 {
			tag = job.RareTag
		}
		p = protocol.AppendProperty(p, protocol.PropTags, tag)
	}
	return p
}

func appendEntry(b, body, properties []byte) []byte {
	const framing = 22
	b = binary.BigEndian.AppendUint32(b, uint32(framing+len(body)+len(properties)))
	b = append(b, make([]byte, 12)...) // magic, checksum and flag
	b = append(binary.BigEndian.AppendUint32(b, uint32(len(body))), body...)
	return append(binary.BigEndian.AppendUint16(b, uint16(len(properties))), properties...)
}
