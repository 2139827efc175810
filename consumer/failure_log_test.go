package consumer

import (
	"context"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq/client"
)

// logOfFailing runs a consumer whose handler always fails, and returns what it logs in a minute.
func (w *world) logOfFailing(options ...Option) []*logrus.Entry {
	log, lines := logtest.NewNullLogger()
	log.SetLevel(logrus.WarnLevel)
	c, err := NewPush(w.client(client.WithLogger(log)), testGroup, append(options, WithStart(FromFirst))...)
	require.NoError(w.t, err)
	require.NoError(w.t, c.Subscribe(testTopic, All(), func(context.Context, *Delivery) error { return errHandler }))
	require.NoError(w.t, c.Start(w.t.Context()))
	pass(time.Minute)
	return lines.AllEntries()
}

func TestStuckOrderedMessageAndItsDeadLetterAreLogged(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 1)
		lines := w.logOfFailing(WithOrder(ByQueue), WithMaxRetries(10))
		require.Len(t, lines, 5)
		for i, retries := range []int{1, 2, 4, 8, 10} {
			assert.Equal(t, retries, lines[i].Data["retries"])
			assert.Equal(t, queue0.String()+"/0", lines[i].Data["id"])
			assert.Equal(t, errHandler, lines[i].Data[logrus.ErrorKey])
		}
		assert.Contains(t, lines[0].Message, "holds up")
		assert.Contains(t, lines[4].Message, "dead-letter")
	})
}

func TestManyDeadLettersDoNotFloodTheLog(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 3*failureLogBurst)
		assert.Len(t, w.logOfFailing(WithMaxRetries(0)), failureLogBurst)
	})
}

func TestOrdinaryRetriesAreNotLogged(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 1)
		assert.Empty(t, w.logOfFailing())
	})
}
