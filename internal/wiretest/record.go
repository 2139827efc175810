package wiretest

import (
	"encoding/binary"
	"net/netip"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// AppendRecord appends r in stored form, with whatever flags a test wants. The
// hosts and the length of the queue's topic choose the layout.
func AppendRecord(dst []byte, r rocketmq.Record, flags protocol.SysFlag) []byte {
	if r.BornHost.Addr().Is6() {
		flags |= protocol.FlagBornHostV6
	}
	if r.StoreHost.Addr().Is6() {
		flags |= protocol.FlagStoreHostV6
	}
	magic, topicSize := uint32(protocol.MagicV1), []byte{byte(len(r.Queue.Topic))}
	if len(r.Queue.Topic) > 127 {
		magic, topicSize = protocol.MagicV2, []byte{0, topicSize[0]}
	}
	be, start := binary.BigEndian, len(dst)
	for _, n := range [...]uint32{0, magic, 0, uint32(r.Queue.ID), uint32(r.Flag)} {
		dst = be.AppendUint32(dst, n)
	}
	dst = be.AppendUint32(be.AppendUint64(be.AppendUint64(dst, uint64(r.Offset)), uint64(r.LogOffset)), uint32(flags))
	dst = appendHost(be.AppendUint64(dst, uint64(r.BornAt.UnixMilli())), r.BornHost)
	dst = appendHost(be.AppendUint64(dst, uint64(r.StoredAt.UnixMilli())), r.StoreHost)
	dst = be.AppendUint64(be.AppendUint32(dst, uint32(r.Retries)), 0)
	dst = append(be.AppendUint32(dst, uint32(len(r.Body))), r.Body...)
	dst = append(append(dst, topicSize...), r.Queue.Topic...)
	dst = append(be.AppendUint16(dst, uint16(len(r.Properties))), r.Properties...)
	be.PutUint32(dst[start:], uint32(len(dst)-start))
	return dst
}

func appendHost(dst []byte, host netip.AddrPort) []byte {
	addr := host.Addr()
	if !addr.IsValid() {
		addr = netip.IPv4Unspecified()
	}
	return binary.BigEndian.AppendUint32(append(dst, addr.AsSlice()...), uint32(host.Port()))
}
