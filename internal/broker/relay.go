package broker

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// The requests in this file are answered with the help of another client.

const (
	statusTimeout = 5 * time.Second
	relayTimeout  = 10 * time.Second

	codeConsumerTimeout rocketmq.Code = 207
)

// sendReply pushes a reply to the client that asked, and stores it too.
func (b *Broker) sendReply(r *call) *remoting.Command {
	m, refusal := b.accept(r)
	if refusal != nil {
		return refusal
	}
	b.append(m)
	requester := m.property(protocol.PropReplyTo)
	i := slices.IndexFunc(b.sessions, func(s *session) bool { return s.clientID == requester && len(s.producerGroups) > 0 })
	if i < 0 {
		return replyAnswer(m, refuse(rocketmq.CodeSystemError, "push reply message fail, channel of <%s> not found.", requester))
	}

	now := time.Now().UnixMilli()
	m.set("PUSH_REPLY_TIME", strconv.FormatInt(now, 10))
	push := &remoting.Command{Code: protocol.ReqPushReply, Body: m.body}
	for field := range strings.FieldsSeq(needsSendV1) {
		push.Fields.Add(field, r.text(r.sendField(field)))
	}
	push.Fields.Add("properties", string(m.properties))
	push.Fields.AddInt("reconsumeTimes", int64(m.retries))
	push.Fields.Add("bornHost", m.bornHost.String())
	push.Fields.Add("storeHost", b.addr)
	push.Fields.AddInt("storeTimestamp", now)
	b.sessions[i].ask(push, relayTimeout, func(result *remoting.Command) {
		answer := success()
		if result == nil || result.Status() != rocketmq.CodeSuccess {
			answer = refuse(rocketmq.CodeSystemError, "push reply message to %s fail.", requester)
		}
		r.reply(replyAnswer(m, answer))
	})
	return nil
}

func replyAnswer(reply message, answer *remoting.Command) *remoting.Command {
	answer.Fields.Add("msgId", "0")
	answer.Fields.AddInt("queueId", int64(reply.id))
	answer.Fields.AddInt("queueOffset", 0)
	return answer
}

func (b *Broker) runningInfo(r *call) *remoting.Command {
	return r.relay(&remoting.Command{Code: r.Code, Fields: r.Fields})
}

func (b *Broker) consumeDirectly(r *call) *remoting.Command {
	const logOffsetDigits = 16
	id := r.text("msgId")
	logOffset, err := strconv.ParseInt(id[max(len(id)-logOffsetDigits, 0):], 16, 64)
	e := b.entryAt(logOffset)
	if err != nil || e == nil {
		return refuse(rocketmq.CodeSystemError, "no message has the id %s", id)
	}
	request := &remoting.Command{Code: r.Code, Body: encode(e)}
	for _, field := range []string{"consumerGroup", "clientId", "msgId", "topic"} {
		request.Fields.Add(field, r.text(field))
	}
	request.Fields.Add("brokerName", b.name)
	return r.relay(request)
}

// relay passes a request to the member that r names, and its answer back.
func (r *call) relay(request *remoting.Command) *remoting.Command {
	group, clientID := r.text("consumerGroup"), r.text("clientId")
	for _, m := range r.session.server.members(group) {
		if m.clientID == clientID {
			m.session.ask(request, relayTimeout, func(answer *remoting.Command) {
				if answer == nil {
					answer = refuse(codeConsumerTimeout, "consumer <%s> <%s> Timeout", group, clientID)
				}
				r.reply(answer)
			})
			return nil
		}
	}
	return refuse(rocketmq.CodeSystemError, "The Consumer <%s> <%s> not online", group, clientID)
}

// consumerStatus gathers the offsets that a group's members hold in memory.
func (b *Broker) consumerStatus(r *call) *remoting.Command {
	group, only := r.text("group"), r.text("clientAddr")
	members := slices.DeleteFunc(slices.Clone(r.session.server.members(group)), func(m *member) bool { return only != "" && m.clientID != only })
	if len(members) == 0 {
		return refuse(rocketmq.CodeSystemError, "No Any Consumer online in the consumer group: [%s]", group)
	}
	request := &remoting.Command{Code: protocol.ReqConsumerStatus}
	request.Fields.Add("topic", r.text("topic"))
	request.Fields.Add("group", group)

	var tables [][]byte
	open := len(members)
	for _, m := range members {
		m.session.ask(request, statusTimeout, func(answer *remoting.Command) {
			if answer != nil && answer.Status() == rocketmq.CodeSuccess {
				status, err := protocol.Unmarshal[struct {
					Offsets protocol.QueueMap[int64] `json:"messageQueueTable"`
				}](answer.Body)
				if err == nil {
					tables = append(tables, status.Offsets.AppendTo(append(toJSON(m.clientID), ':')))
				}
			}
			if open--; open == 0 {
				r.reply(&remoting.Command{Body: fmt.Appendf(nil, `{"consumerTable":{%s},"messageQueueTable":{}}`, bytes.Join(tables, []byte(",")))})
			}
		})
	}
	return nil
}
