package producer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

var (
	// ErrUndecided leaves a transaction to the [Checker]. The local work returns
	// it, wrapped or not, when it cannot tell whether it has taken effect.
	ErrUndecided = errors.New("rocketmq: transaction undecided")
	// ErrRolledBack means that a transaction's message will not be delivered.
	ErrRolledBack = errors.New("rocketmq: transaction rolled back")
)

// Verdict is what becomes of a transaction's message.
type Verdict uint8

// The verdicts. After Undecided the broker asks again, by default 15 times.
const (
	Undecided Verdict = iota
	Commit
	Rollback
)

// Checker tells a broker whether the local work for a message has taken effect.
// It is asked about any transaction of the group, also one of another process,
// so it has to look where that work is recorded. Calls may be concurrent. An
// error or a panic leaves the transaction undecided, and goes to the error hook.
type Checker func(ctx context.Context, half *rocketmq.Record) (Verdict, error)

// WithChecker answers the brokers' questions about undecided transactions. The
// producer registers with the brokers of the topics at once, so that it settles
// what an earlier process left behind without having to send. It needs [WithGroup].
func WithChecker(checker Checker, topics ...string) Option {
	return func(s *settings) error {
		if checker == nil {
			return protocol.Invalid("WithChecker", "the checker is nil")
		}
		if len(topics) == 0 {
			return protocol.Invalid("WithChecker", "it needs the topics of the transactions")
		}
		s.checker, s.checkedTopics = checker, slices.Clone(topics)
		return nil
	}
}

// Decision is a verdict on a transaction, as a hook sees it.
type Decision struct {
	Verdict Verdict
	// FromCheck says that the [Checker] gave it, rather than the local work.
	FromCheck bool
	Group     string
	// The rest describes the message.
	Topic, Tag   string
	Keys         []string
	ID, OffsetID string
}

// WithDecisionHook adds a function that is told of each verdict, on the
// goroutine that reached it.
func WithDecisionHook(hook func(Decision)) Option {
	return func(s *settings) error {
		if hook == nil {
			return protocol.Invalid("WithDecisionHook", "the hook is nil")
		}
		s.decisionHooks = append(s.decisionHooks, hook)
		return nil
	}
}

// SendInTransaction has a message delivered only if local succeeds. It stores
// the message out of sight, runs local with the result, and tells the broker:
//
//   - If local returns nil, the message is committed and the error is nil.
//   - If it returns [ErrUndecided] or panics, the [Checker] decides later, and
//     the error matches ErrUndecided.
//   - If it returns another error, that comes back with [ErrRolledBack].
//
// After any other error local has not run. A verdict that does not reach the
// broker is made up for by the Checker, so [WithChecker] must name the topic.
// Through the 5.x proxy none does.
//
// A message takes its place in its queue when it is committed. For one with a
// sharding key the call waits for that, so later sends of the key follow it.
// They can overtake one that is left to the Checker.
func (p *Producer) SendInTransaction(ctx context.Context, msg *rocketmq.Message, local func(ctx context.Context, half Result) error, options ...SendOption) (Result, error) {
	switch {
	case msg == nil:
		return Result{}, errNilMessage
	case local == nil:
		return Result{}, protocol.Invalid("transaction", "the function is nil")
	case !slices.Contains(p.checkedTopics, msg.Topic):
		return Result{}, protocol.Invalid("transaction", "the producer has no checker for the topic %q; see WithChecker", msg.Topic)
	}
	end, err := p.beginCall()
	if err != nil {
		return Result{}, err
	}
	defer end()

	m := marks{properties: protocol.HalfProperties(p.wireGroup), effects: protocol.EffectOf(protocol.PropTransaction), prepared: true}
	result, at, err := p.sendAndWait(ctx, KindTransaction, msg, m, options)

	var verdict Verdict
	switch refusal, _ := errors.AsType[*rocketmq.BrokerError](err); {
	case err == nil:
		verdict, err = p.runLocal(ctx, result, local)
	case errors.Is(err, ErrUnconfirmed):
		// The broker might lose the message after the local work has taken effect.
		verdict, err = Rollback, fmt.Errorf("%w: the broker could not confirm the message: %w", ErrRolledBack, refusal)
	default:
		return result, err
	}
	p.tellDecision(Decision{Verdict: verdict, Topic: msg.Topic, Tag: msg.Tag, Keys: msg.Keys, ID: result.ID, OffsetID: result.OffsetID})
	if verdict != Undecided {
		p.reportUnsettled(p.endTransaction(result, at, verdict))
	}
	return result, err
}

func (p *Producer) runLocal(ctx context.Context, half Result, local func(context.Context, Result) error) (Verdict, error) {
	p.mu.Lock()
	p.localWork[half.ID] = struct{}{}
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.localWork, half.ID)
	}()

	var err error
	switch panicked := instance.Guard(func() error { err = local(ctx, half); return nil }); {
	case panicked != nil:
		return Undecided, fmt.Errorf("%w: %w", ErrUndecided, panicked)
	case err == nil:
		return Commit, nil
	case errors.Is(err, ErrUndecided):
		return Undecided, err
	}
	return Rollback, fmt.Errorf("%w: %w", ErrRolledBack, err)
}

// endTransaction sends a verdict, whatever has become of the caller's context.
func (p *Producer) endTransaction(half Result, at placement, verdict Verdict) error {
	logOffset, err := protocol.LogOffsetOf(half.OffsetID)
	if err != nil {
		return err
	}
	conn, err := p.instance.Remoting.Conn(p.life, at.broker.addr)
	if err != nil {
		return err
	}
	answered, err := p.sendVerdict(conn, verdict, &protocol.HalfMessage{
		Group: p.wireGroup, Topic: p.instance.Namespace.Wrap(half.Queue.Topic), Broker: at.broker.name,
		ID: half.ID, TransactionID: half.ID, QueueOffset: at.offset, LogOffset: logOffset,
	})
	if err == nil && verdict == Commit && at.ordered {
		<-answered // or the broker might carry out the key's next request first
	}
	return err
}

// sendVerdict returns a channel that is closed at the answer or the attempt's
// timeout, for which Flush waits too. It never repeats itself, since a broker
// delivers a message once for every commit.
func (p *Producer) sendVerdict(conn *remoting.Conn, verdict Verdict, half *protocol.HalfMessage) (<-chan struct{}, error) {
	decision := protocol.FlagCommit
	if verdict == Rollback {
		decision = protocol.FlagRollback
	}
	p.mu.Lock()
	end := p.track(&p.batches)
	p.mu.Unlock()
	answered := make(chan struct{})
	err := conn.Go(half.EndRequest(decision), p.attemptTimeout, func(answer *remoting.Command, err error) {
		if err == nil {
			err = answer.Err(conn.Addr())
		}
		p.reportUnsettled(err)
		end()
		close(answered)
	})
	if err != nil {
		end()
	}
	return answered, err
}

func (p *Producer) reportUnsettled(err error) {
	if err != nil {
		p.instance.Report(fmt.Errorf("rocketmq: a transaction of %s is left to the broker's next check: %w", p.group, err))
	}
}

func (p *Producer) tellDecision(decision Decision) {
	decision.Group = p.group
	for _, hook := range p.decisionHooks {
		decision.Keys = slices.Clone(decision.Keys)
		p.instance.Report(instance.Guard(func() error { hook(decision); return nil }))
	}
}
