package protocol

import "github.com/rocketmq/rocketmq/remoting"

// FromProxy reports whether the 5.x proxy passed an answer on. It stamps its
// tracing switch on all of them, whereas a broker does so only for sends.
func FromProxy(answer *remoting.Command) bool { return answer.Fields.Bytes("TRACE_ON") != nil }
