package broker

import (
	"strconv"
	"strings"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	transactionMask = protocol.FlagRollback
	maxChecks       = 15
	propChecks      = "TRANSACTION_CHECK_TIMES"
	propImmunity    = "CHECK_IMMUNITY_TIME_IN_SECONDS"
)

// isHalf reports whether a message opens a transaction. The retry of a committed one does not.
func (m *message) isHalf() bool {
	return strings.EqualFold(m.property(protocol.PropTransaction), "true") && (m.retries == 0 || m.delayLevel() <= 0)
}

// firstCheckAfter returns how long the producer has to decide by itself.
func (b *Broker) firstCheckAfter(m *message) time.Duration {
	seconds, _ := strconv.ParseInt(m.property(propImmunity), 10, 32)
	return max(time.Duration(seconds)*time.Second, b.cluster.config.CheckAfter)
}

func (b *Broker) prepare(m message) (*entry, *remoting.Command) {
	m.sysFlag &^= transactionMask
	if m.divert(queueKey{halfTopic, 0}); m.exceedsLimits() {
		return nil, illegalMessage()
	}
	half := b.append(m)[0]
	b.awaitDecision(half, b.firstCheckAfter(&m))
	return half, nil
}

func (b *Broker) awaitDecision(half *entry, wait time.Duration) {
	b.wait(half, wait, func() { b.check(half) })
}

// check asks a producer about an undecided transaction. As on a real broker,
// the check is about a new copy of the half message, which a late decision on
// the old copy does not settle.
func (b *Broker) check(old *entry) {
	if b.listener == nil {
		b.awaitDecision(old, b.cluster.config.CheckEvery)
		return
	}
	m := old.message
	checks, _ := strconv.Atoi(m.property(propChecks))
	if checks >= maxChecks {
		m.queueKey = queueKey{b.ensureTopic(abandonedTopic, 1).Name, 0}
		b.append(m)
		return
	}
	m.set(propChecks, strconv.Itoa(checks+1))
	half := b.append(m)[0]
	b.awaitDecision(half, b.cluster.config.CheckEvery)

	producers := b.producers(m.property(protocol.PropProducerGroup))
	if len(producers) == 0 {
		return
	}
	shown := *half
	shown.queueKey = m.destination()
	request := &remoting.Command{Code: protocol.ReqCheckTransaction, Body: encode(&shown)}
	request.Fields.AddInt("tranStateTableOffset", half.offset)
	request.Fields.AddInt("commitLogOffset", half.logOffset)
	request.Fields.Add("msgId", m.property(protocol.PropUniqueKey))
	request.Fields.Add("transactionId", m.property(protocol.PropUniqueKey))
	request.Fields.Add("offsetMsgId", half.offsetID())
	if !b.cluster.isV4() {
		request.Fields.Add("topic", shown.topic)
		request.Fields.Add("bname", b.name)
	}
	producers[checks%len(producers)].notify(request)
}

// endTransaction does not detect a repeat: a second commit delivers again.
func (b *Broker) endTransaction(r *call) *remoting.Command {
	decision := protocol.SysFlag(r.number("commitOrRollback"))
	if decision != protocol.FlagCommit && decision != protocol.FlagRollback {
		return nil
	}
	half := b.entryAt(r.number("commitLogOffset"))
	switch {
	case r.session.server != b.Server:
		return refuse(rocketmq.CodeReplicaUnavailable, "the broker is a slave")
	case half == nil || half.topic != halfTopic:
		return refuse(rocketmq.CodeSystemError, "Find prepared transaction message failed")
	case !b.cluster.isV4() && !r.Fields.Bool("fromTransactionCheck") && half.property(propImmunity) != "" &&
		time.Since(time.UnixMilli(half.bornAt)) > b.firstCheckAfter(&half.message):
		return refuse(rocketmq.CodeIllegalOperation, "")
	case half.property(protocol.PropProducerGroup) != r.text("producerGroup"):
		return refuse(rocketmq.CodeSystemError, "The producer group wrong")
	case half.offset != r.number("tranStateTableOffset"):
		return refuse(rocketmq.CodeSystemError, "The transaction state table offset wrong")
	}
	if decision == protocol.FlagCommit {
		m := half.message
		m.queueKey, m.sysFlag, m.halfOffset = m.destination(), m.sysFlag|protocol.FlagCommit, half.logOffset
		m.remove(protocol.PropTransaction, protocol.PropRealTopic, protocol.PropRealQueueID)
		if _, refusal := b.put(m); refusal != nil {
			return refusal
		}
	}
	b.stopWaiting(half)
	return success()
}
