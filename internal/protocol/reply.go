package protocol

import (
	"net/netip"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// MessageTypeReply is a reply's [PropMessageType].
const MessageTypeReply = "reply"

// ReplyTopic returns the topic that every broker of a cluster has for replies.
func ReplyTopic(cluster string) string { return cluster + "_REPLY_TOPIC" }

// ReplyCommand is like [Send.Command], but has the broker push the message to
// the client that its properties name.
func (s *Send) ReplyCommand() *remoting.Command {
	c := s.Command()
	c.Code = ReqReply
	return c
}

// ParsePushedReply reads a [ReqPushReply]. After an error, the record has all
// but its body.
func ParsePushedReply(request *remoting.Command, ns Namespace) (*rocketmq.Record, error) {
	// These only describe the reply, so one that is missing reads as zero.
	number := func(key string) int64 {
		n, _ := request.Fields.Int(key)
		return n
	}
	host := func(key string) netip.AddrPort {
		addr, _ := remoting.NormalizeAddr(request.Fields.Get(key))
		parsed, _ := netip.ParseAddrPort(addr)
		return parsed
	}
	properties := rocketmq.Properties(request.Fields.Get("properties"))
	body, err := SysFlag(number("sysFlag")).Codec().Decompress(request.Body)
	return &rocketmq.Record{
		Topic:      ns.Strip(request.Fields.Get("topic")),
		Tag:        properties.Get(PropTags),
		ID:         properties.Get(PropUniqueKey),
		Body:       body,
		Flag:       int32(number("flag")),
		Properties: properties,
		BornAt:     time.UnixMilli(number("bornTimestamp")),
		BornHost:   host("bornHost"),
		StoredAt:   time.UnixMilli(number("storeTimestamp")),
		StoreHost:  host("storeHost"),
	}, err
}
