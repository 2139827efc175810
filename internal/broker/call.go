package broker

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// lastVersionWithoutGoAway is 5.3.1.
const lastVersionWithoutGoAway = 475

// call is one request on its way through a server.
type call struct {
	*remoting.Command
	session *session
	conn    *remoting.Conn
	fault   *Fault
}

func (r *call) serve() {
	c := r.session.server.cluster
	if r.fault = c.faultFor(r); r.fault != nil {
		switch {
		case !c.pause(r.fault.Delay, r.fault.Hold):
			return
		case r.fault.Cut:
			r.cut()
			return
		case r.fault.Drop:
			return
		case r.fault.Code != rocketmq.CodeSuccess:
			r.reply(remoting.NewResponse(r.fault.Code, r.fault.Remark))
			return
		}
	}
	if answer := r.execute(); answer != nil {
		r.reply(answer)
	}
}

// execute returns the answer, or nil if there is none or it comes later.
func (r *call) execute() *remoting.Command {
	s := r.session.server
	defer s.cluster.lock()()
	r.session.active = time.Now()
	switch {
	case s.listener != r.session.origin:
		return nil
	case s.goingAway && r.Version > lastVersionWithoutGoAway:
		return refuse(rocketmq.CodeGoAway, "please go away")
	case s.broker == nil:
		return s.cluster.serveNames(r)
	}
	return s.broker.serve(r)
}

// reply sends the answer. It does not block, so it may be called under the cluster's mutex.
func (r *call) reply(answer *remoting.Command) {
	c := r.session.server.cluster
	answer = r.session.stamp(answer)
	if c.isV4() {
		answer.Encoding = r.Encoding
	}
	if r.fault == nil {
		r.conn.Reply(r.Command, answer)
		return
	}
	c.work.Go(func() {
		if r.fault.Rewrite != nil {
			r.fault.Rewrite(answer)
		}
		switch {
		case !c.pause(r.fault.DelayAnswer, r.fault.HoldAnswer):
		case r.fault.CutAnswer:
			r.cut()
		case !r.fault.DropAnswer:
			r.conn.Reply(r.Command, answer)
		}
	})
}

// resumeWith returns the function that serves a parked request again, if its client is still there.
func (r *call) resumeWith(serve func() *remoting.Command) func() {
	return func() {
		if r.session.ended {
			return
		}
		if answer := serve(); answer != nil {
			r.reply(answer)
		}
	}
}

func (r *call) cut() {
	defer r.session.server.cluster.lock()()
	r.session.end()
}

func (r *call) text(key string) string { return r.Fields.Get(key) }

func (r *call) has(key string) bool { return r.Fields.Bytes(key) != nil }

// number returns a numeric field. Like a real server, it reads a malformed one as 0.
func (r *call) number(key string) int64 {
	if !r.has(key) {
		return 0
	}
	n, _ := r.Fields.Int(key)
	return n
}

func (r *call) millis(key string) time.Duration {
	return time.Duration(r.number(key)) * time.Millisecond
}

// queueKey returns the queue in the fields topic and queueId.
func (r *call) queueKey() queueKey { return queueKey{r.text("topic"), int(r.number("queueId"))} }

// withBody makes a handler of a function that takes the request's JSON body.
func withBody[T any](handle func(*Broker, *call, T) *remoting.Command) func(*Broker, *call) *remoting.Command {
	return func(b *Broker, r *call) *remoting.Command {
		body, err := protocol.Unmarshal[T](r.Body)
		if err != nil {
			return refuse(rocketmq.CodeSystemError, "%v", err)
		}
		return handle(b, r, body)
	}
}

func success() *remoting.Command { return &remoting.Command{} }

func refuse(code rocketmq.Code, format string, args ...any) *remoting.Command {
	return remoting.NewResponse(code, fmt.Sprintf(format, args...))
}

func unsupported(r *call) *remoting.Command {
	return refuse(rocketmq.CodeUnsupported, " request type %d not supported", r.Code)
}

func offsetAnswer(offset int64) *remoting.Command {
	answer := success()
	answer.Fields.AddInt("offset", offset)
	return answer
}

func jsonAnswer[T any](body T) *remoting.Command { return &remoting.Command{Body: toJSON(body)} }

// toJSON encodes one of this package's own values, all of which can be encoded.
func toJSON[T any](value T) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}
