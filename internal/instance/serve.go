package instance

import (
	"fmt"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// maxServing bounds the brokers' requests that are being answered at one time.
const maxServing = 4096

// serve takes a broker's request on the connection's read loop.
func (i *Instance) serve(conn *remoting.Conn, request *remoting.Command) {
	if request.Code == protocol.ReqMembersChanged {
		for _, m := range i.roles() {
			if m.role.Group() == string(request.Fields.Bytes("consumerGroup")) {
				m.Rebalance()
			}
		}
		conn.Reply(request, remoting.NewResponse(rocketmq.CodeSuccess, ""))
		return
	}
	if !i.serving.TryAcquire(1) {
		conn.Reply(request, remoting.NewResponse(rocketmq.CodeBusy, "the client is answering too many requests"))
		return
	}
	i.Go(func() {
		defer i.serving.Release(1)
		for _, m := range i.roles() {
			if answer := m.role.Serve(m.life, conn, request); answer != nil {
				conn.Reply(request, answer)
				return
			}
		}
		conn.Reply(request, remoting.NewResponse(rocketmq.CodeUnsupported,
			fmt.Sprintf("no producer or consumer of client %s takes this request (code %d)", i.ID, request.Code)))
	})
}
