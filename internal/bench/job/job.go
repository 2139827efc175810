// Package job is what the driver and the workers say to each other: a Job on one line of a worker's standard input,
// and its Result on one line of standard output.
package job

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
)

// Kind is the way in which a client is used.
type Kind string

// The kinds that send.
const (
	Async       Kind = "async"       // one sender keeps InFlight messages open
	Sync        Kind = "sync"        // InFlight senders wait for one message each
	Transaction Kind = "transaction" // like Sync, and each message is committed
	Lone        Kind = "lone"        // one sender times each send
	Relay       Kind = "relay"       // one sender times each message until its own consumer has it
)

// The kinds that consume.
const (
	Push    Kind = "push"
	Ordered Kind = "ordered"
	Manual  Kind = "manual"
	Batch   Kind = "batch"
	ByKey   Kind = "bykey"
	Pull    Kind = "pull"
	Pop     Kind = "pop"
	Idle    Kind = "idle"    // nothing arrives for Seconds
	Blocked Kind = "blocked" // the handler blocks for Seconds
)

// Sends reports whether the job stores Lead and Count messages.
func (k Kind) Sends() bool {
	return slices.Contains([]Kind{Async, Sync, Transaction, Lone, Relay, Idle}, k)
}

// Consumes reports whether the job needs a group.
func (k Kind) Consumes() bool { return !k.Sends() || k == Relay || k == Idle }

// RareTag is on one message in every Job.Stride.
const RareTag = "rare"

// HandlerBatch is the size of a Batch job's batches.
const HandlerBatch = 32

// Job is one run of one client.
type Job struct {
	Kind Kind
	Access
	Topics []string
	Queues int // of each topic
	Group  string

	// BodyFile holds the bodies, of Size bytes each, that messages take in turn.
	BodyFile string
	Size     int
	// Lead messages are sent before the clock starts, and Count messages are measured.
	Lead, Count int
	InFlight    int
	// Keys is the number of sharding keys, if any.
	Keys int
	// Rate paces Lone and Relay, in messages a second, unless it is zero.
	Rate int
	// From is the group's offset in each queue, topic by topic. Every queue holds an equal share of Count after it.
	From []int64
	// Stride is the distance between the offsets that the subscription matches.
	Stride  int
	Seconds float64
	Tuning  Tuning
}

// Access is where a client connects, and as whom.
type Access struct {
	NameServer           string
	Broker, BrokerAddr   string
	AccessKey, SecretKey string
	// AuthorityFile, if set, asks for TLS.
	AuthorityFile string
}

// Tuning is a departure from a client's defaults. A zero field keeps the default.
type Tuning struct {
	// Batch is the messages in one request or handler call.
	Batch int `json:"batch,omitempty"`
	// Depth is the ceiling's requests in flight.
	Depth       int    `json:"depth,omitempty"`
	Threads     int    `json:"threads,omitempty"`
	Connections int    `json:"connections,omitempty"`
	Codec       string `json:"codec,omitempty"`
	Level       int    `json:"level,omitempty"`
	// Buffer is the messages that a consumer may hold for each queue, and ask for in one pull.
	Buffer    int `json:"buffer,omitempty"`
	GCPercent int `json:"gc_percent,omitempty"`
}

// Result covers the measured window: from the first measured send, or the first delivery, to the last.
type Result struct {
	Seconds, CPUSeconds float64
	Allocations         uint64
	// Latencies are in microseconds.
	Latencies []float64
	PeakBytes int64
	Error     string
}

// Bodies reads the job's bodies.
func (j *Job) Bodies() ([][]byte, error) {
	all, err := os.ReadFile(j.BodyFile)
	return slices.Collect(slices.Chunk(all, j.Size)), err
}

// TLS returns the configuration that trusts AuthorityFile, or nil for plain text.
func (a Access) TLS() (*tls.Config, error) {
	if a.AuthorityFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(a.AuthorityFile)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate", a.AuthorityFile)
	}
	return config, nil
}
