package protocol

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"
)

// TraceKind is the step in a message's life that a trace record tells of.
type TraceKind string

// The kinds of trace record.
const (
	TracePub            TraceKind = "Pub"
	TraceSubBefore      TraceKind = "SubBefore"
	TraceSubAfter       TraceKind = "SubAfter"
	TraceEndTransaction TraceKind = "EndTransaction"
)

// TracedType is Java's MessageType, as far as 4.9 can read it.
type TracedType int

// The types of traced message.
const (
	TracedNormal TracedType = iota
	TracedHalf
	TracedCommit
	TracedDelayed
)

// TraceOutcome is Java's ConsumeReturnType.
type TraceOutcome int

// The ways in which a step ends.
const (
	TraceSucceeded TraceOutcome = 0
	TraceTimedOut  TraceOutcome = 1
	TracePanicked  TraceOutcome = 2
	TraceFailed    TraceOutcome = 4
)

// TraceRecord is one record in the body of a trace message. Each kind uses some of the fields.
type TraceRecord struct {
	Kind          TraceKind
	At            time.Time
	Region, Group string
	// Keys is separated by spaces.
	Topic, Tag, Keys string
	ID, OffsetID     string
	Type             TracedType
	BodySize         int
	Cost             time.Duration
	Outcome          TraceOutcome

	// RequestID pairs a SubBefore with its SubAfter.
	RequestID string
	Retries   int

	// Decision is [FlagCommit], [FlagRollback], or zero for undecided.
	Decision  SysFlag
	FromCheck bool
}

// Append appends the record as Java's TraceDataEncoder reads it.
func (r *TraceRecord) Append(dst []byte) []byte {
	at, region := strconv.FormatInt(r.At.UnixMilli(), 10), cmp.Or(r.Region, "DefaultRegion")
	cost := strconv.FormatInt(min(r.Cost.Milliseconds(), math.MaxInt32), 10)
	success := strconv.FormatBool(r.Outcome == TraceSucceeded)
	dst = append(dst, r.Kind...)
	switch r.Kind {
	case TracePub:
		dst = appendTraceFields(dst, at, region, r.Group, r.Topic, r.ID, r.Tag, r.Keys, storeHostOf(r.OffsetID),
			strconv.Itoa(r.BodySize), cost, strconv.Itoa(int(r.Type)), r.OffsetID, success)
	case TraceSubBefore:
		// Java's reader fails on an empty last field, and its writer prints a missing one like this.
		dst = appendTraceFields(dst, at, region, r.Group, r.RequestID, r.ID, strconv.Itoa(r.Retries), cmp.Or(r.Keys, "null"))
	case TraceSubAfter:
		dst = appendTraceFields(dst, r.RequestID, r.ID, cost, success, r.Keys, strconv.Itoa(int(r.Outcome)), at, r.Group)
	case TraceEndTransaction:
		state := map[SysFlag]string{FlagCommit: "COMMIT_MESSAGE", FlagRollback: "ROLLBACK_MESSAGE"}[r.Decision]
		dst = appendTraceFields(dst, at, region, r.Group, r.Topic, r.ID, r.Tag, r.Keys, storeHostOf(r.OffsetID),
			strconv.Itoa(int(TracedCommit)), r.ID, cmp.Or(state, "UNKNOW"), strconv.FormatBool(r.FromCheck))
	}
	return append(dst, 2)
}

// IndexKeys returns the keys that the record is to be found by, separated by spaces.
func (r *TraceRecord) IndexKeys() string { return traceText(r.ID + " " + r.Keys) }

func appendTraceFields(dst []byte, fields ...string) []byte {
	for _, field := range fields {
		dst = append(append(dst, 1), traceText(field)...)
	}
	return dst
}

// traceText replaces separators and bytes that are not UTF-8. Another client can
// store those, and they would spoil every record of the same trace message.
func traceText(text string) string {
	return strings.Map(func(c rune) rune {
		if c == 1 || c == 2 {
			return '\uFFFD'
		}
		return c
	}, text)
}
