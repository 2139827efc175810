package consumer

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/broker/memnet"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// simulateAtHome is simulate with an empty home folder, and so not in parallel.
func simulateAtHome(t *testing.T, test func(t *testing.T, w *world, home string)) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	synctest.Test(t, func(t *testing.T) { test(t, worldOn(t, new(memnet.Network)), home) })
}

func worldOn(t *testing.T, network *memnet.Network) *world {
	w := &world{Cluster: broker.Start(t, broker.Config{Brokers: 1, NameServers: 3, Network: network}), t: t, network: network}
	w.CreateTopic(testTopic, 1)
	return w
}

// listen starts a broadcast consumer with default settings.
func listen(t *testing.T, on *client.Client, options ...Option) (*DefaultPushConsumer, *journal[*Delivery], error) {
	c, err := NewPush(on, testGroup, append(options, WithBroadcast())...)
	require.NoError(t, err)
	handler, seen := recording()
	require.NoError(t, c.Subscribe(testTopic, All(), handler))
	return c, seen, c.Start(t.Context())
}

// listenOnce returns what a broadcast consumer finds in one run.
func listenOnce(t *testing.T, on *client.Client) []int64 {
	c, seen, err := listen(t, on)
	require.NoError(t, err)
	pass(time.Second)
	require.NoError(t, c.Shutdown(t.Context()))
	return sortedOffsets(seen.all())
}

func defaultOffsetFiles(t *testing.T, home string) []string {
	files, err := filepath.Glob(filepath.Join(home, ".rocketmq_offsets", "*", "*.json"))
	require.NoError(t, err)
	return files
}

func TestDefaultOffsetFileOutlivesChangesOfNameServers(t *testing.T) {
	simulateAtHome(t, func(t *testing.T, w *world, home string) {
		a, b, c := w.NameServers()[0], w.NameServers()[1], w.NameServers()[2]
		w.fill(queue0, 2)
		assert.Empty(t, listenOnce(t, w.client(client.WithNameServers(a, b))), "a new member starts at the end")
		for run, servers := range [][]string{{a, b}, {b, a}, {c, b, a}, {a}, {c}} {
			w.fill(queue0, 2)
			from := int64(2 + 2*run)
			assert.Equal(t, offsetRange(from, from+2), listenOnce(t, w.client(client.WithNameServers(servers...))), "run %d", run)
		}
		assert.Len(t, defaultOffsetFiles(t, home), 1)
	})
}

func TestDefaultOffsetFilesAreKeptApart(t *testing.T) {
	simulateAtHome(t, func(t *testing.T, w *world, home string) {
		w.CreateTopic("eu%"+testTopic, 1)
		for _, on := range []*client.Client{
			w.client(), worldOn(t, w.network).client(), w.client(client.WithNamespace("eu")), w.client(client.WithInstanceName("second")),
		} {
			_, _, err := listen(t, on)
			require.NoError(t, err)
		}
		assert.Len(t, defaultOffsetFiles(t, home), 4)

		_, _, err := listen(t, w.client())
		require.ErrorIs(t, err, ErrOffsetFileInUse)
		assert.ErrorContains(t, err, "WithInstanceName")
	})
}

func TestDamagedDefaultOffsetFileStopsStart(t *testing.T) {
	simulateAtHome(t, func(t *testing.T, w *world, home string) {
		listenOnce(t, w.client())
		path := defaultOffsetFiles(t, home)[0]
		require.NoError(t, os.Truncate(path, 20))
		_, _, err := listen(t, w.client(client.WithNameServers(w.NameServers()[1])))
		require.ErrorIs(t, err, ErrBadOffsetFile)
		assert.ErrorContains(t, err, path)
	})
}

func TestNoFileIsWrittenUnasked(t *testing.T) {
	simulateAtHome(t, func(t *testing.T, w *world, home string) {
		w.fill(queue0, 3)
		handler, _ := recording()
		w.consume(handler)
		w.awaitDrained(time.Second)
		w.push(WithBroadcast()) // never started
		entries, err := os.ReadDir(home)
		require.NoError(t, err)
		assert.Empty(t, entries)
	})
}

func TestOffsetFileIsReleased(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		file := WithOffsetFile(filepath.Join(t.TempDir(), "new", "offsets.json"))
		allow := w.refuse(protocol.ReqHeartbeat)
		failed, _, err := listen(t, w.client(), file)
		require.Error(t, err)
		allow()

		first, _, err := listen(t, w.client(), file)
		require.NoError(t, err, "after a failed Start")
		require.ErrorIs(t, failed.Start(t.Context()), ErrOffsetFileInUse)
		require.NoError(t, first.Shutdown(t.Context()))
		require.NoError(t, failed.Start(t.Context()), "after Shutdown")
		crash(failed)
		_, _, err = listen(t, w.client(), file)
		require.NoError(t, err, "after Client.Close")
	})
}

func TestBroadcastRetriesLocallyAndHoldsItsOffset(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		path := filepath.Join(t.TempDir(), "offsets.json")
		saved := func() int64 {
			file, err := readOffsetFile(path)
			require.NoError(t, err)
			return file.offsets[queue0]
		}
		w.fill(queue0, 5)
		w.consume(func(_ context.Context, d *Delivery) error {
			if d.Offset == 2 && d.Retries < 4 {
				return errHandler
			}
			return nil
		}, WithBroadcast(), WithOffsetFile(path))
		pass(12 * time.Second)
		assert.EqualValues(t, 2, saved())
		pass(5 * time.Second)
		assert.EqualValues(t, 5, saved())
		assert.Empty(t, w.Records(protocol.RetryTopic(testGroup)))
		assert.Empty(t, w.Committed(testGroup, testTopic))
	})
}

func TestBroadcastOptionsThatClashAreRefused(t *testing.T) {
	for name, options := range map[string][]Option{
		"a file without broadcast": {WithOffsetFile("offsets.json")},
		"a file and a store":       {WithBroadcast(), WithOffsetFile("offsets.json"), WithOffsetStore(NewMockOffsetStore(nil))},
		"no path":                  {WithBroadcast(), WithOffsetFile(" ")},
		"a tilde":                  {WithBroadcast(), WithOffsetFile("~/offsets.json")},
		"an allocation":            {WithBroadcast(), WithAllocation(ByCircle())},
	} {
		_, err := newSettings(pushKind, options)
		assert.ErrorIs(t, err, rocketmq.ErrInvalid, name)
	}
}
