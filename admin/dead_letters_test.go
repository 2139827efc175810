package admin_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

var deadLetters = rocketmq.Queue{Topic: protocol.DeadLetterTopic(group), Broker: "broker-a"}

// bury stores dead letters with the ids 0, 1 and so on.
func (f fixture) bury(letters ...broker.Raw) {
	f.cluster.Broker(deadLetters.Broker).SetQueues(deadLetters.Topic, 1, 1)
	for i, letter := range letters {
		properties := protocol.AppendProperty([]byte(letter.Properties), protocol.PropUniqueKey, strconv.Itoa(i))
		letter.Properties = rocketmq.Properties(protocol.AppendProperty(properties, protocol.PropRetryTopic, topic))
		letter.Retries = 17
		f.cluster.Store(deadLetters, letter)
	}
}

func (f fixture) redriven() (ids []string) {
	for _, record := range f.cluster.Records(protocol.RetryTopic(group)) {
		ids = append(ids, record.ID)
	}
	return ids
}

var plain = broker.Raw{Body: []byte("body")}

func TestAnInterruptedRedriveResumesWithoutLossOrRepeat(t *testing.T) {
	f := start(t, broker.Config{})
	f.bury(plain, plain, plain, plain)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var sends atomic.Int64
	f.cluster.Intercept(func(r broker.Request) *broker.Fault {
		if !r.IsSend() {
			return nil
		}
		switch sends.Inc() {
		case 2:
			return &broker.Fault{Code: rocketmq.CodeNotWritable}
		case 3:
			cancel()
		}
		return nil
	})

	n, err := f.Redrive(ctx, group)
	requireFailedOn(t, err, "broker-a", "broker-b")
	assert.Equal(t, 1, n)
	n, err = f.Redrive(ctx, group)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, 1, n)
	n, err = f.Redrive(t.Context(), group)
	require.NoError(t, err)
	assert.Equal(t, 2, n)
	assert.Equal(t, []string{"0", "1", "2", "3"}, f.redriven())
}

func TestRedriveStopsAtWhatWasThereAtFirst(t *testing.T) {
	f := start(t, broker.Config{})
	f.bury(plain, plain)
	f.cluster.Intercept(func(r broker.Request) *broker.Fault {
		if r.IsSend() {
			f.bury(plain) // the handler still fails
		}
		return nil
	})
	n, err := f.Redrive(t.Context(), group)
	require.NoError(t, err)
	assert.Equal(t, 2, n)
}

func TestARedrivenMessageIsNotHeldBackAgain(t *testing.T) {
	f := start(t, broker.Config{})
	f.bury(broker.Raw{Body: []byte("body"), Properties: "DELAY\x0118\x02TRAN_MSG\x01true\x02TIMER_DELAY_SEC\x013600\x02"})
	require.NoError(t, errOf(f.Redrive(t.Context(), group)))
	assert.Equal(t, []string{"0"}, f.redriven())
}

func TestAnUnreadableDeadLetterHidesNoOthers(t *testing.T) {
	f := start(t, broker.Config{})
	f.bury(broker.Raw{SysFlag: protocol.SysFlag(protocol.Zlib), Body: []byte("not zlib")}, plain, plain)
	readable := make(map[string]bool)
	for record, err := range f.DeadLetters(t.Context(), group) {
		if readable[record.ID] = err == nil; len(readable) == 2 {
			break
		}
	}
	assert.Equal(t, map[string]bool{"0": false, "1": true}, readable)

	require.NoError(t, errOf(f.Redrive(t.Context(), group)))
	assert.Equal(t, []string{"0", "1", "2"}, f.redriven())
}

func TestDeadLettersOfAMistypedGroupAreAnError(t *testing.T) {
	f := start(t, broker.Config{})
	require.ErrorIs(t, errOf(f.Redrive(t.Context(), "biling")), admin.ErrGroupNotFound)
}
