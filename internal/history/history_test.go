package history

import (
	"errors"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
)

func at(offset int64) Place { return Place{rocketmq.Queue{Topic: "t", Broker: "a"}, offset} }

func put(h *History, key Key, p Place) Delivery {
	m := h.Send(key)
	h.Stored(m, p)
	return Delivery{m, p}
}

func consume(g *Group, ds ...Delivery) {
	for _, d := range ds {
		g.Delivered("c", d)
		g.Acked("c", d)
	}
}

func TestRules(t *testing.T) {
	// a and b share a key. c has another.
	type scene struct {
		*History
		g       *Group
		a, b, c Delivery
	}
	elsewhere := Place{Queue: rocketmq.Queue{Topic: "t", Broker: "b"}}
	for name, test := range map[string]struct {
		order  Order
		play   func(scene)
		broken Rule
	}{
		"all is well": {ByQueue, func(s scene) { consume(s.g, s.a, s.b, s.c); s.g.Committed(at(3)); s.g.Rests(at(3), 3) }, ""},
		"lost":        {Unordered, func(s scene) { consume(s.g, s.a, s.c) }, NoLoss},
		"retry lost":  {Unordered, func(s scene) { consume(s.g, s.a, s.c); s.g.Kept(s.b); s.g.Committed(at(3)) }, NoLoss},
		"overwritten": {Unordered, func(s scene) { consume(s.g, s.a, s.b, s.c); s.Copy(s.Send(0), at(2)); s.Failed(4, nil) }, NoLoss},
		"excused": {Unordered, func(s scene) {
			s.g.Skipped(at(1))
			s.g.Kept(s.b)
			s.g.Committed(at(3))
			s.g.DeadLettered(s.b.Message)
			s.g.FilteredOut(s.c.Message)
			s.Failed(s.Send(0), errors.New("refused"))
		}, ""},
		"early commit":      {Unordered, func(s scene) { s.g.Committed(at(1)); consume(s.g, s.a, s.b, s.c) }, SafeCommits},
		"keys side by side": {ByKey, func(s scene) { consume(s.g, s.c, s.a, s.b) }, ""},
		"queue swapped":     {ByQueue, func(s scene) { consume(s.g, s.c, s.a, s.b) }, InOrder},
		"overtaken": {ByKey, func(s scene) {
			s.g.Delivered("c", s.a)
			s.g.Refused("c", s.a)
			consume(s.g, s.b, s.a, s.c)
		}, InOrder},
		"batch retried": {ByQueue, func(s scene) {
			s.g.Delivered("c", s.a, s.b)
			s.g.Acked("c", s.a)
			s.g.Refused("c", s.b)
			consume(s.g, s.b, s.c)
		}, ""},
		"stored out of order": {Unordered, func(s scene) { consume(s.g, s.a, s.b, s.c, put(s.History, 1, at(4)), put(s.History, 1, at(3))) }, InOrder},
		"key moved":           {Unordered, func(s scene) { consume(s.g, s.a, s.b, s.c, put(s.History, 1, elsewhere)) }, InOrder},
		"repeat":              {Unordered, func(s scene) { consume(s.g, s.a, s.b, s.c, s.a) }, NoRepeats},
		"repeat after crash":  {ByQueue, func(s scene) { consume(s.g, s.a, s.b); s.Disturb()(); consume(s.g, s.a, s.b, s.c) }, ""},
		"repeat in the calm":  {Unordered, func(s scene) { consume(s.g, s.a); s.Disturb()(); consume(s.g, s.b, s.b, s.c) }, NoRepeats},
		"stored after all":    {Unordered, func(s scene) { consume(s.g, s.a, s.b, s.c); s.NotStored(s.Send(0), nil); s.Copy(4, at(3)) }, NoRepeats},
		"leak":                {Unordered, func(s scene) { consume(s.g, s.a, s.b, s.c); s.Measured("goroutines", 1, 0) }, Bounded},
		"lag":                 {Unordered, func(s scene) { consume(s.g, s.a, s.b, s.c); s.g.Rests(at(2), 3) }, Drains},
		"no outcome":          {Unordered, func(s scene) { consume(s.g, s.a, s.b, s.c); s.Send(0) }, Drains},
	} {
		t.Run(name, func(t *testing.T) {
			h := new(History)
			test.play(scene{h, h.Group("g", test.order), put(h, 1, at(0)), put(h, 1, at(1)), put(h, 2, at(2))})
			found := h.Check()
			require.Equal(t, test.broken != "", len(found) > 0, "%v", found)
			for _, v := range found {
				require.Equal(t, test.broken, v.Rule, v.Detail)
			}
		})
	}
}

func TestTranscriptKeepsTheLatest(t *testing.T) {
	h := new(History)
	h.KeepTranscript(2)
	h.Note("forgotten")
	put(h, 0, at(7))
	h.Note("%s crashes", "c1")
	require.Regexp(t, `^ +\S+ producer stored #1 at t@a#0:7\n +\S+ c1 crashes\n$`, h.Transcript())
}

func TestMemoryPerMessage(t *testing.T) {
	const messages = 200_000
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, h := heap(), new(History)
	g := h.Group("g", ByKey)
	for offset := range int64(messages) {
		consume(g, put(h, Key(offset%100), at(offset)))
		g.Committed(at(offset + 1))
	}
	require.Less(t, heap()-before, int64(16*messages))
	require.Empty(t, h.Check())
}
