package consumer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCommitIsRestoredAfterAnOlderOneLandsOnIt(t *testing.T) {
	simulateBoth(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 10)
		handler, _ := recording()
		w.consume(handler)
		w.awaitDrained(time.Minute)
		pass(time.Minute)

		w.Commit(testGroup, queue0, 3)
		pass(reassertAfter + 10*time.Second)
		require.EqualValues(t, 10, w.committed(queue0))
	})
}
