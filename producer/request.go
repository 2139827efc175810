package producer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// replyAttempts gives a requester that has just reconnected time to register.
const replyAttempts = 4

var (
	// ErrNoReply means that a request was stored, but not answered in time.
	ErrNoReply = errors.New("rocketmq: no reply")
	// ErrRequesterGone means that nobody waits for a reply any more.
	ErrRequesterGone = errors.New("rocketmq: the requester is gone")
)

// Request sends a message and returns the first reply to it, from
// [Producer.Reply] or a Java responder. It waits until ctx ends, or for the send
// timeout if ctx has no deadline. A proxy carries no replies, so through one the
// error is [rocketmq.ErrUnsupported].
func (p *Producer) Request(ctx context.Context, msg *rocketmq.Message, options ...SendOption) (*rocketmq.Record, error) {
	if msg == nil {
		return nil, errNilMessage
	}
	end, err := p.beginCall()
	if err != nil {
		return nil, err
	}
	defer end()
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(p.sendTimeout)
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if err := p.expectReplies(ctx, msg.Topic); err != nil {
		return nil, err
	}

	correlationID, replies := rand.Text(), make(chan pushedReply, 1)
	p.mu.Lock()
	p.replies[correlationID] = replies
	p.mu.Unlock()
	defer p.takeRequest(correlationID)

	ttl := strconv.FormatInt(max(time.Until(deadline).Milliseconds(), 1), 10)
	_, _, err = p.sendAndWait(ctx, KindRequest, msg, conversation(correlationID, p.instance.ID, ttl), options)
	if err != nil && !errors.Is(err, ErrUnconfirmed) && len(replies) == 0 {
		return nil, err
	}
	select {
	case reply := <-replies:
		return reply.record, reply.err
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", ErrNoReply, ctx.Err())
	case <-p.life.Done():
		return nil, fmt.Errorf("%w: %w", ErrNoReply, rocketmq.ErrClosed)
	}
}

// conversation returns the marks that a request and its reply share.
func conversation(correlationID, requester, ttl string) marks {
	properties := protocol.AppendProperty(nil, protocol.PropCorrelationID, correlationID)
	properties = protocol.AppendProperty(properties, protocol.PropReplyTo, requester)
	return marks{properties: protocol.AppendProperty(properties, protocol.PropTTL, ttl), effects: protocol.Unbatchable}
}

// expectReplies registers the producer with every broker in the clusters of a
// topic, since a Java responder replies through any of them.
func (p *Producer) expectReplies(ctx context.Context, name string) error {
	t, err := p.topic(ctx, name)
	if err != nil || t.takesRequests.Load() {
		return err
	}
	cluster, err := p.instance.ClusterInfo(ctx)
	if errors.Is(err, rocketmq.ErrUnsupported) {
		return fmt.Errorf("rocketmq: requests do not work through a proxy: %w", err)
	} else if err != nil {
		return err
	}
	replyTopics := make(map[string]bool)
	for _, queue := range t.table.Load().queues {
		if broker, ok := cluster.Brokers[p.instance.BrokerOf(queue).Name]; ok {
			replyTopics[protocol.ReplyTopic(broker.Cluster)] = true
		}
	}
	for replyTopic := range replyTopics {
		if _, err := p.instance.Route(ctx, replyTopic); err != nil && !errors.Is(err, rocketmq.ErrTopicNotFound) {
			return err
		}
		p.mu.Lock()
		p.watch(replyTopic)
		p.mu.Unlock()
	}
	// A broker that is slow to answer must not hold up requests through the others.
	// One that refuses the producer refuses its request too.
	announced := instance.NewSignal()
	p.instance.Go(func() {
		_ = p.membership.Announce(p.life)
		t.takesRequests.Store(true)
		announced.Raise()
	})
	if announced.Wait(ctx, slowAnswer) {
		t.takesRequests.Store(true)
	}
	return nil
}

type pushedReply struct {
	record *rocketmq.Record
	err    error
}

// takeRequest returns where a request's reply goes, once, and after that nil.
func (p *Producer) takeRequest(correlationID string) chan<- pushedReply {
	p.mu.Lock()
	defer p.mu.Unlock()
	replies := p.replies[correlationID]
	delete(p.replies, correlationID)
	return replies
}

func (p *Producer) serveReply(request *remoting.Command) *remoting.Command {
	record, err := protocol.ParsePushedReply(request, p.instance.Namespace)
	replies := p.takeRequest(record.Property(protocol.PropCorrelationID))
	if replies == nil {
		return nil // it is late, or for another producer of the client
	}
	if err != nil {
		record = nil
	}
	replies <- pushedReply{record, err}
	return remoting.NewResponse(rocketmq.CodeSuccess, "")
}

// Reply answers a message that was sent with [Producer.Request], or by a Java
// requester. It returns when the requester has the reply, and otherwise
// [ErrRequesterGone]. The reply needs no topic, and cannot be delayed.
func (p *Producer) Reply(ctx context.Context, request *rocketmq.Record, reply *rocketmq.Message) error {
	switch {
	case request == nil || reply == nil:
		return errNilMessage
	case request.Property(protocol.PropCorrelationID) == "" || request.Property(protocol.PropReplyTo) == "":
		return protocol.Invalid("request", "message %s was not sent as a request", request.ID)
	case reply.Topic != "":
		return protocol.Invalid("topic", "a reply goes to the requester, so its topic must be empty")
	}
	end, err := p.beginCall()
	if err != nil {
		return err
	}
	defer end()
	addressed := *reply
	addressed.Topic = protocol.ReplyTopic(request.Property(protocol.PropCluster))
	out, err := p.intercept(ctx, KindReply, &addressed)
	if err != nil {
		return err
	}
	if out != nil {
		addressed = out.Message
	}
	result, err := p.pushReply(ctx, request, &addressed)
	out.finish(result, err)
	return err
}

func (p *Producer) pushReply(ctx context.Context, request *rocketmq.Record, reply *rocketmq.Message) (Result, error) {
	m := conversation(request.Property(protocol.PropCorrelationID), request.Property(protocol.PropReplyTo), request.Property(protocol.PropTTL))
	m.properties = protocol.AppendProperty(m.properties, protocol.PropMessageType, protocol.MessageTypeReply)
	d := newDraft()
	defer d.release()
	if err := p.encode(d, reply, m); err != nil {
		return Result{}, err
	}
	if d.class.effects&protocol.Deferring != 0 {
		return Result{}, protocol.Invalid("message", "a reply cannot be delayed")
	}
	if err := p.compress(d); err != nil {
		return Result{}, err
	}
	// The requester is sure to be known to the broker that it sent the request to.
	source := request.Queue
	source.Topic = p.instance.Namespace.Wrap(source.Topic)
	send := protocol.Send{
		Group: p.wireGroup, Queue: rocketmq.Queue{Topic: reply.Topic, Broker: cmp.Or(p.instance.BrokerOf(source).Name, source.Broker)},
		SysFlag: d.class.sysFlag(), BornAt: time.Now(), Flag: d.Flag, Properties: d.Properties, Body: d.Body,
	}
	p.mu.Lock()
	p.ids.SetTime(send.BornAt)
	result := Result{ID: p.identify(d), Queue: send.Queue, Offset: -1}
	p.mu.Unlock()

	backoff := instance.Reconnecting()
	for attempt := 1; ; attempt++ {
		_, err := p.instance.CallMaster(ctx, send.Queue, send.ReplyCommand())
		if err == nil {
			return result, nil
		}
		remark := remarkOf(err)
		gone := strings.Contains(remark, "push reply message")
		transient := gone && strings.Contains(remark, "not found") || !instance.IsFirmRefusal(err)
		if transient && attempt < replyAttempts && instance.Sleep(ctx, backoff.Next()) {
			continue
		}
		if gone {
			return Result{ID: result.ID}, fmt.Errorf("%w: %w", ErrRequesterGone, err)
		}
		return Result{ID: result.ID}, fmt.Errorf("rocketmq: reply: %w", err)
	}
}
