package protocol

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"net/netip"
)

// ParseOffsetID undoes [rocketmq.Record.OffsetID]. A message's own id can look
// the same, so the host may be anything.
func ParseOffsetID(id string) (host netip.AddrPort, logOffset int64, ok bool) {
	const portAndOffset = 12
	b, err := hex.DecodeString(id)
	if err != nil || len(b) < portAndOffset {
		return host, 0, false
	}
	ip, rest := b[:len(b)-portAndOffset], b[len(b)-portAndOffset:]
	addr, ok := netip.AddrFromSlice(ip)
	port, logOffset := binary.BigEndian.Uint32(rest), int64(binary.BigEndian.Uint64(rest[4:]))
	return netip.AddrPortFrom(addr, uint16(port)), logOffset, ok && port <= math.MaxUint16 && logOffset >= 0
}

// LogOffsetOf returns the commit-log position that an offset id ends in.
func LogOffsetOf(offsetID string) (int64, error) {
	_, logOffset, ok := ParseOffsetID(offsetID)
	if !ok {
		return 0, fmt.Errorf("rocketmq: %q is not an offset id", offsetID)
	}
	return logOffset, nil
}

// storeHostOf returns the broker's address that an offset id begins with, or "".
func storeHostOf(offsetID string) string {
	if host, _, ok := ParseOffsetID(offsetID); ok {
		return host.String()
	}
	return ""
}
