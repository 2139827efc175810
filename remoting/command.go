// Package remoting speaks RocketMQ's classic wire protocol: frames,
// multiplexed connections, TLS and request signing. It knows nothing of topics.
// Applications need it only for requests that the other packages do not make.
package remoting

import "github.com/rocketmq/rocketmq"

// Encoding is the format of a frame's header.
type Encoding uint8

// The header formats. A code that does not fit the binary header's 16 bits is
// always sent as JSON.
const (
	Binary Encoding = iota
	JSON
)

// Version is the release that this client claims to be: 5.3.3, in RocketMQ's
// numbering. Servers switch features on by it.
const Version = 479

const (
	flagResponse = 1 << iota
	flagOneway
)

// Command is one request or answer.
type Command struct {
	// Code is the request code, or the status of an answer.
	Code int32
	// Version is the sender's release. Zero is sent as [Version].
	Version int32
	// Opaque pairs an answer with its request, and Flag marks answers and
	// one-way requests. A [Conn] sets both.
	Opaque, Flag int32
	Encoding     Encoding
	Remark       string
	Fields       Fields
	Body         []byte
}

// IsResponse reports whether c is an answer.
func (c *Command) IsResponse() bool { return c.Flag&flagResponse != 0 }

// IsOneway reports whether c is a request that takes no answer.
func (c *Command) IsOneway() bool { return c.Flag&flagOneway != 0 }

// Status returns an answer's code.
func (c *Command) Status() rocketmq.Code { return rocketmq.Code(c.Code) }

// Err returns nil for a successful answer, and otherwise a
// [rocketmq.BrokerError] that names the server at addr.
func (c *Command) Err(addr string) error {
	if c.Status() == rocketmq.CodeSuccess {
		return nil
	}
	return &rocketmq.BrokerError{Code: c.Status(), Remark: c.Remark, Addr: addr}
}

// NewResponse returns an answer with the given status.
func NewResponse(code rocketmq.Code, remark string) *Command {
	return &Command{Code: int32(code), Remark: remark}
}
