//go:build unix

package chaos

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/history"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

const (
	topic           = "chaos"
	queuesPerBroker = 4
	bodySize        = 100
)

var brokerNames = [...]string{"broker-a", "broker-b"}

// kind says what a record is: an order to a worker, or an event.
type kind uint8

const (
	orderSend kind = iota + 1 // value is the key
	orderCut                  // value is a port, or everyPort
	orderSilence
	orderMend
	orderRejoin
	orderSample

	eventReady
	eventStored
	eventInDoubt
	eventNotStored
	eventInBatch // a delivery that more of its batch follow
	eventDelivered
	eventAcked
	eventRefused
	eventCommitted
	eventSample   // message is a gauge
	eventLeftOver // the same, for what a closed client has not given back
)

// record is what travels between processes.
type record struct {
	kind    kind
	worker  uint8
	broker  uint8 // index in brokerNames
	queue   uint8 // the id, with inRetryTopic
	message history.Message
	value   int64 // an offset, unless the kind says otherwise
}

const (
	inRetryTopic = 0x80
	recordSize   = 16
	// atomicWrite is the most that POSIX keeps whole when processes share a pipe.
	atomicWrite = 512
	// maxBatch is the number of records in such a write.
	maxBatch = atomicWrite / recordSize
)

func recordAt(k kind, m history.Message, q rocketmq.Queue, offset int64) record {
	r := record{kind: k, broker: uint8(slices.Index(brokerNames[:], q.Broker)), queue: uint8(q.ID), message: m, value: offset}
	if q.Topic != topic {
		r.queue |= inRetryTopic
	}
	return r
}

func (r record) place() history.Place {
	q := rocketmq.Queue{Topic: topic, Broker: brokerNames[r.broker], ID: int(r.queue &^ inRetryTopic)}
	if r.queue&inRetryTopic != 0 {
		q.Topic = protocol.RetryPrefix
	}
	return history.Place{Queue: q, Offset: r.value}
}

// writeRecords writes in pieces that no other writer can come between.
func writeRecords(w io.Writer, worker uint8, records ...record) error {
	frame := make([]byte, 0, atomicWrite)
	for piece := range slices.Chunk(records, maxBatch) {
		frame = frame[:0]
		for _, r := range piece {
			frame = append(frame, byte(r.kind), worker, r.broker, r.queue)
			frame = binary.BigEndian.AppendUint32(frame, uint32(r.message))
			frame = binary.BigEndian.AppendUint64(frame, uint64(r.value))
		}
		if _, err := w.Write(frame); err != nil {
			return err
		}
	}
	return nil
}

// readRecords calls f with each record, until the writers have gone.
func readRecords(r io.Reader, f func(record)) {
	for b := make([]byte, recordSize); ; {
		if _, err := io.ReadFull(r, b); err != nil {
			return
		}
		f(record{kind(b[0]), b[1], b[2], b[3], history.Message(binary.BigEndian.Uint32(b[4:])), int64(binary.BigEndian.Uint64(b[8:]))})
	}
}

func bodyOf(m history.Message) []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint32(nil, uint32(m)), bodySize/4)
}

// messageIn returns zero, which nobody sends, for a damaged body.
func messageIn(body []byte) history.Message {
	if len(body) != bodySize || !bytes.Equal(body[4:], body[:bodySize-4]) {
		return 0
	}
	return history.Message(binary.BigEndian.Uint32(body))
}
