package suite

import "github.com/rocketmq/rocketmq/internal/bench/job"

// Client is one column of the results.
type Client string

// The clients. Java is the client of the broker's own version.
const (
	Ours      Client = "ours"
	Go        Client = "go"
	Java      Client = "java"
	GoTuned   Client = "go-tuned"
	JavaTuned Client = "java-tuned"
	Ceiling   Client = "ceiling"
)

// Clients lists every client.
var Clients = []Client{Ours, Go, Java, GoTuned, JavaTuned, Ceiling}

// Tunings returns the settings that a client tries while it warms up. It is measured with the fastest.
// v5 says whether the broker, and so the Java client, is RocketMQ 5.
func (c Client) Tunings(w Workload, v5 bool) []job.Tuning {
	switch c {
	case GoTuned:
		return goTunings(w)
	case JavaTuned:
		return javaTunings(w, v5)
	case Ceiling:
		return ceilingTunings(w)
	}
	return []job.Tuning{{}}
}

// JVMFlags returns the flags of a Java client. The tuned one has the throughput collector and binary headers.
func (c Client) JVMFlags() []string {
	flags := []string{"-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch"}
	if c == JavaTuned {
		flags = append(flags, "-XX:+UseParallelGC", "-Drocketmq.serialize.type=ROCKETMQ")
	}
	return flags
}

// consumerTunings give a peer the largest pulls, a whole pull in each handler call, ten times the buffer, and many
// or few threads.
func consumerTunings(gcPercent int) []job.Tuning {
	return []job.Tuning{
		{Batch: 32, Buffer: 10_000, Threads: 64, GCPercent: gcPercent},
		{Batch: 32, Buffer: 10_000, Threads: 4, GCPercent: gcPercent},
	}
}

// goTunings collect garbage an eighth as often. The producer cannot batch by itself: it gets the fastest zlib level,
// and one or four connections.
func goTunings(w Workload) []job.Tuning {
	const gcPercent = 800
	if w.Kind.Consumes() {
		return consumerTunings(gcPercent)
	}
	return []job.Tuning{{Level: 1, GCPercent: gcPercent}, {Level: 1, Connections: 4, GCPercent: gcPercent}}
}

// javaTunings give the producer the fastest codecs for large bodies, which autoBatch would leave uncompressed.
// For small ones it tries one or four connections on 4.9; on 5.x it tries none or autoBatch, with the shortest delay
// and batches of a quarter or a half of the messages in flight.
func javaTunings(w Workload, v5 bool) []job.Tuning {
	switch {
	case w.Kind.Consumes():
		return consumerTunings(0)
	case w.Compressed():
		return []job.Tuning{{Codec: "ZSTD", Level: 1}, {Codec: "LZ4"}}
	case v5:
		return []job.Tuning{{Batch: w.InFlight() / 4}, {Batch: w.InFlight() / 2}, {}}
	}
	return []job.Tuning{{}, {Connections: 4}}
}

// ceilingTunings split the sends in flight into batches in several ways. Pulls in flight stay within the 1000 messages
// that every consumer may hold for a queue.
func ceilingTunings(w Workload) (tunings []job.Tuning) {
	switch {
	case w.Kind.Consumes() && w.Queues == 1:
		return []job.Tuning{{Depth: 16}, {Depth: 31}}
	case w.Kind.Consumes():
		return []job.Tuning{{Depth: 16}, {Depth: 64}, {Depth: 31 * w.Queues}}
	}
	for _, depth := range []int{1, 2, 4} {
		if w.Kind == job.Async {
			depth *= 2
		}
		tunings = append(tunings, Replay(w, w.InFlight()/depth, depth))
	}
	return tunings
}

// Replay returns the ceiling's settings for sending a workload's bodies. They are compressed before the clock starts.
func Replay(w Workload, batch, depth int) job.Tuning {
	tuning := job.Tuning{Batch: batch, Depth: depth}
	if w.Compressed() {
		tuning.Codec = "ZLIB"
	}
	return tuning
}
