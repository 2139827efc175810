package broker

import (
	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// What one pull can return, and how many entries its filter looks at.
const (
	maxPullCount, maxPullBytes             = 32, 256 << 10
	maxPullCountOnDisk, maxPullBytesOnDisk = 8, 64 << 10
	minFilterScan                          = 800
)

// reading is the outcome of reading a queue.
type reading struct {
	code    rocketmq.Code
	status  string
	next    int64
	entries []*entry
}

// read returns up to count entries that match, from offset on.
func (b *Broker) read(q *queue, offset int64, count int, matches filter) reading {
	switch {
	case q.max() == 0 && offset == 0:
		return reading{code: rocketmq.CodePullNothingNew, status: "NO_MESSAGE_IN_QUEUE"}
	case q.max() == 0:
		return reading{code: rocketmq.CodePullOffsetMoved, status: "NO_MESSAGE_IN_QUEUE"}
	case offset < q.min:
		return reading{code: rocketmq.CodePullOffsetMoved, status: "OFFSET_TOO_SMALL", next: q.min}
	case offset == q.max():
		return reading{code: rocketmq.CodePullNothingNew, status: "OFFSET_OVERFLOW_ONE", next: offset}
	case offset > q.max():
		return reading{code: rocketmq.CodePullOffsetMoved, status: "OFFSET_OVERFLOW_BADLY", next: q.max()}
	}
	countLimit, byteLimit := min(count, maxPullCount), maxPullBytes
	if b.backlogIsOld {
		countLimit, byteLimit = min(count, maxPullCountOnDisk), maxPullBytesOnDisk
	}
	found := reading{code: rocketmq.CodePullRetry, status: "NO_MATCHED_MESSAGE", next: offset}
	for end, size := min(q.max(), offset+int64(max(minFilterScan, count))), 0; found.next < end; found.next++ {
		e := q.at(found.next)
		if len(found.entries) > 0 && (len(found.entries) >= countLimit || size+e.size() > byteLimit) {
			break
		}
		if matches(e) {
			found.code, found.status = rocketmq.CodeSuccess, "FOUND"
			found.entries, size = append(found.entries, e), size+e.size()
		}
	}
	return found
}

func (b *Broker) pull(r *call) *remoting.Command { return b.pullOnce(r, true) }

// pullOnce serves a pull on arrival, or again after it was parked.
func (b *Broker) pullOnce(r *call, arriving bool) *remoting.Command {
	key, sysFlag := r.groupQueue(), r.number("sysFlag")
	if refusal := b.checkConsumes(key.group); refusal != nil {
		return refusal
	}
	if _, refusal := b.readableTopic(key.queueKey); refusal != nil {
		return refusal
	}
	if key.id < 0 {
		return b.invalid("queueId[%d] is illegal, topic:[%s]", key.id, key.topic)
	}
	matches, refusal := b.pullFilter(r)
	if refusal != nil {
		return refusal
	}

	q, offset := b.queue(key.queueKey), r.number("queueOffset")
	onMaster := r.session.server == b.Server
	found := b.read(q, offset, int(r.number("maxMsgNums")), matches)
	if target, reset := b.resets[key]; reset && onMaster {
		delete(b.resets, key)
		found = reading{code: rocketmq.CodePullOffsetMoved, status: "OFFSET_RESET", next: target}
	}
	// A replica corrects no offset. It sends the reader to the master.
	referred := !onMaster && found.code == rocketmq.CodePullOffsetMoved
	if referred {
		found.code, found.next = rocketmq.CodePullRetry, offset
	}
	if arriving && sysFlag&protocol.PullCommits != 0 && (onMaster || !b.cluster.isV4()) {
		b.offsets[key] = r.number("commitOffset")
	}
	if arriving && sysFlag&protocol.PullMaySuspend != 0 && found.code == rocketmq.CodePullNothingNew {
		again := r.resumeWith(func() *remoting.Command { return b.pullOnce(r, false) })
		b.park(&poll{queues: []*queue{q}, filter: matches, resume: again}, r.millis("suspendTimeoutMillis"))
		return nil
	}

	suggested := int64(protocol.MasterID)
	if b.backlogIsOld && b.Replica != nil && found.next < q.max() && !referred {
		suggested = replicaID
	}
	answer := &remoting.Command{Code: int32(found.code), Remark: found.status, Body: encode(found.entries...)}
	answer.Fields.AddInt("nextBeginOffset", found.next)
	answer.Fields.AddInt("minOffset", q.min)
	answer.Fields.AddInt("maxOffset", q.max())
	answer.Fields.AddInt("suggestWhichBrokerId", suggested)
	return answer
}

// pullFilter returns the filter in the request, or else the group's, or the refusal.
func (b *Broker) pullFilter(r *call) (filter, *remoting.Command) {
	if r.number("sysFlag")&protocol.PullHasFilter != 0 {
		kind := r.text("expressionType")
		matches, refusal := b.compileFilter(kind, r.text("subscription"))
		if refusal != nil && refusal.Status() == rocketmq.CodeBadFilter && !isTagType(kind) {
			// Real brokers do not refuse a pull whose SQL does not parse: they filter nothing.
			return everything, nil
		}
		return matches, refusal
	}
	group := r.session.server.groups[r.text("consumerGroup")]
	if group == nil {
		return nil, refuse(rocketmq.CodeSubscriptionUnknown, "the consumer's group info not exist")
	}
	subscription, known := group.subscriptions[r.text("topic")]
	switch {
	case !known:
		return nil, refuse(rocketmq.CodeSubscriptionUnknown, "the consumer's subscription not exist")
	case subscription.Version < r.number("subVersion"):
		return nil, refuse(rocketmq.CodeSubscriptionStale, "the consumer's subscription not latest")
	}
	return b.storedFilter(subscription)
}
