package protocol

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
	"time"
)

const (
	// UniqueIDSize is the length of the ids that [UniqueIDs] makes.
	UniqueIDSize = 32
	// idsPerSlab ids share one allocation, so an id that is kept pins 1 KiB at most.
	idsPerSlab = 32
)

// UniqueIDs makes message ids in Java's layout: address, process id, four
// random bytes, milliseconds since the local month began, and a counter.
// RocketMQ's tools read the time back to narrow a search. It is not safe for
// concurrent use.
type UniqueIDs struct {
	host                 [6]byte
	prefix               string
	monthStart, monthEnd time.Time
	// sequence is the milliseconds and the counter as one number. The counter
	// carries into the time, so neither speed nor a clock set back repeats an id.
	sequence uint64
	slab     strings.Builder
}

// NewUniqueIDs returns a source of ids for a process on an IPv4 host.
func NewUniqueIDs(host netip.Addr, pid int, now time.Time) *UniqueIDs {
	ids := new(UniqueIDs)
	copy(ids.host[:4], host.AsSlice())
	binary.BigEndian.PutUint16(ids.host[4:], uint16(pid))
	ids.SetTime(now)
	return ids
}

// SetTime dates the ids that follow. It need not be called for each.
func (ids *UniqueIDs) SetTime(now time.Time) {
	if now.Before(ids.monthStart) || !now.Before(ids.monthEnd) {
		ids.monthStart = time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, now.Location())
		ids.monthEnd = ids.monthStart.AddDate(0, 1, 0)
		// The sequence starts over, so the rest of the id has to differ.
		var random [4]byte
		_, _ = rand.Read(random[:])
		ids.prefix, ids.sequence = fmt.Sprintf("%X%X", ids.host, random), 0
	}
	ids.sequence = max(ids.sequence, uint64(now.Sub(ids.monthStart).Milliseconds())<<16)
}

// Next returns an id that no earlier call returned.
func (ids *UniqueIDs) Next() string {
	if ids.slab.Cap()-ids.slab.Len() < UniqueIDSize {
		ids.slab.Reset()
		ids.slab.Grow(idsPerSlab * UniqueIDSize)
	}
	ids.sequence++
	var digits [12]byte
	for i, n := len(digits)-1, ids.sequence; i >= 0; i, n = i-1, n>>4 {
		digits[i] = "0123456789ABCDEF"[n&15]
	}
	start := ids.slab.Len()
	ids.slab.WriteString(ids.prefix)
	ids.slab.Write(digits[:])
	return ids.slab.String()[start:]
}
