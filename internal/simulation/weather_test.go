package simulation

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/history"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// longestDelay outlasts the timeouts of most requests.
const longestDelay = 12 * time.Second

// weather is what happens to single requests for a while. The zero value is nothing.
type weather struct {
	// latency delays and so reorders requests and answers, well within any timeout.
	latency time.Duration
	// share is the part of the requests that meets a fault.
	share float64
	// only narrows that to one request code.
	only int32

	mu     sync.Mutex
	random *rand.Rand
}

func (w *world) changeWeather() {
	next := &weather{latency: pick(w.random, 0, 5*time.Millisecond, 60*time.Millisecond), random: rand.New(rand.NewPCG(w.seed, w.random.Uint64()))}
	if w.stormy {
		next.share = pick(w.random, 0, 0.03, 0.2)
		if w.random.IntN(2) == 0 {
			next.share = pick(w.random, 0.5, 1)
			next.only = pick[int32](w.random, protocol.ReqUpdateOffset, protocol.ReqQueryOffset, protocol.ReqSendBack, protocol.ReqLock,
				protocol.ReqUnlock, protocol.ReqHeartbeat, protocol.ReqMembers, protocol.ReqRoute, protocol.ReqPull, protocol.ReqSend, protocol.ReqSend, protocol.ReqSendBack)
			if w.kind == pop && w.random.IntN(2) == 0 {
				next.only = pick[int32](w.random, protocol.ReqPop, protocol.ReqBatchAck, protocol.ReqChangeInvisible)
			}
		}
	}
	w.history.Note("latency up to %v, and faults for %v of the requests with code %d (0 is any)", next.latency, next.share, next.only)
	w.weather.Store(next)
}

func (e *weather) strikes() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.share > 0 && e.random.Float64() < e.share
}

// faultFor also returns a name for the transcript, unless it is mere latency.
func (e *weather) faultFor(r broker.Request) (name string, fault *broker.Fault) {
	code := r.Code
	if r.IsSend() && protocol.IsRetryTopic(r.Topic()) {
		code = protocol.ReqSendBack // which it stands in for
	}
	struck := (e.only == 0 || e.only == code) && e.strikes()
	e.mu.Lock()
	defer e.mu.Unlock()
	if !struck {
		if e.latency == 0 {
			return "", nil
		}
		return "", &broker.Fault{Delay: upTo(e.random, e.latency), DelayAnswer: upTo(e.random, e.latency)}
	}
	switch e.random.IntN(9) {
	case 0:
		return "is late", &broker.Fault{Delay: time.Duration(e.random.Int64N(int64(longestDelay)))}
	case 1:
		return "is answered late", &broker.Fault{DelayAnswer: time.Duration(e.random.Int64N(int64(longestDelay)))}
	case 2:
		return "is dropped", &broker.Fault{Drop: true}
	case 3:
		return "loses its answer", &broker.Fault{DropAnswer: true}
	case 4:
		return "is cut off", &broker.Fault{Cut: true, Delay: 10 * time.Millisecond}
	case 5:
		return "is cut off from its answer", &broker.Fault{CutAnswer: true, DelayAnswer: 10 * time.Millisecond}
	case 6:
		if r.IsSend() {
			return "is not confirmed", &broker.Fault{Rewrite: func(answer *remoting.Command) {
				answer.Code = cmp.Or(answer.Code, int32(rocketmq.CodeFlushTimeout))
			}}
		}
		if r.Code == protocol.ReqRoute { // as a name server says before the brokers have registered again
			return "finds no topic", &broker.Fault{Code: rocketmq.CodeTopicNotFound}
		}
	}
	return "is refused", &broker.Fault{Code: pick(e.random, rocketmq.CodeBusy, rocketmq.CodeSystemError, rocketmq.CodeFlowControl), Delay: time.Millisecond}
}

// intercept applies the weather, and tells the history of commits and of failed messages that a broker keeps.
func (w *world) intercept(r broker.Request) *broker.Fault {
	name, fault := w.weather.Load().faultFor(r)
	if w.pace.isBusyLoop() {
		w.history.Broke(history.Bounded, "a busy loop: request %d is one of over %d at the same moment", r.Code, mostRequestsAtOnce)
		fault = &broker.Fault{Delay: time.Second}
	}
	if w.planted.lie != nil {
		fault = cmp.Or(w.planted.lie(r), fault)
	}
	from, _ := w.memberAt.Load(r.Client)
	m, isMember := from.(*member)
	if name != "" {
		who := "a client"
		if isMember {
			who = m.name
		}
		w.history.Note("request %d of %s for %v %s", r.Code, who, r.Queue(), name)
	}
	switch {
	case !isMember:
	case r.Code == protocol.ReqUpdateOffset:
		offset, _ := r.Fields.Int("commitOffset")
		m.reader.Committed(history.Place{Queue: r.Queue(), Offset: offset})
	case r.Code == protocol.ReqSendBack:
		logOffset, _ := r.Fields.Int("offset")
		return m.noteIfKept(fault, w.find(func(record *rocketmq.Record) bool {
			return record.Queue.Broker == r.Server && record.LogOffset == logOffset
		}))
	case r.IsSend():
		// A copy does not say which of a message's records it stands for.
		id := rocketmq.Properties(r.Fields.Get("i")).Get(protocol.PropUniqueKey)
		return m.noteIfKept(fault, w.find(func(record *rocketmq.Record) bool { return record.ID == id }))
	}
	return fault
}

// find returns the records that match, of the topic and of the group's retries.
func (w *world) find(matches func(*rocketmq.Record) bool) (found []history.Delivery) {
	for _, record := range slices.Concat(w.cluster.Records(topic), w.cluster.Records(protocol.RetryTopic(group))) {
		if matches(&record) {
			found = append(found, deliveryOf(&record))
		}
	}
	return found
}

// noteIfKept makes a fault also look at the answer, before the member gets it.
func (m *member) noteIfKept(fault *broker.Fault, records []history.Delivery) *broker.Fault {
	watching := *cmp.Or(fault, new(broker.Fault))
	rewrite := watching.Rewrite
	watching.Rewrite = func(answer *remoting.Command) {
		if rewrite != nil {
			rewrite(answer)
		}
		if status := answer.Status(); status != rocketmq.CodeSuccess && status != rocketmq.CodeFlushTimeout {
			return
		}
		for _, d := range records {
			m.reader.Kept(d)
		}
	}
	return &watching
}
