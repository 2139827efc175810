package producer

import "slices"

// tracker counts unfinished items, so that a caller can wait for those that
// are open now while new ones keep coming.
type tracker struct {
	lastSerial uint64
	unfinished int
	waits      []*trackerWait
}

type trackerWait struct {
	through uint64
	left    int
	done    chan struct{}
}

func (t *tracker) open() (serial uint64) {
	t.lastSerial++
	t.unfinished++
	return t.lastSerial
}

// fork notes that an open item has become two.
func (t *tracker) fork(serial uint64) { t.add(serial, 1) }

func (t *tracker) close(serial uint64) { t.add(serial, -1) }

func (t *tracker) add(serial uint64, delta int) {
	t.unfinished += delta
	t.waits = slices.DeleteFunc(t.waits, func(w *trackerWait) bool {
		if serial <= w.through {
			if w.left += delta; w.left == 0 {
				close(w.done)
			}
		}
		return w.left == 0
	})
}

// wait returns nil if nothing is open.
func (t *tracker) wait() *trackerWait {
	if t.unfinished == 0 {
		return nil
	}
	w := &trackerWait{through: t.lastSerial, left: t.unfinished, done: make(chan struct{})}
	t.waits = append(t.waits, w)
	return w
}

func (t *tracker) forget(w *trackerWait) {
	t.waits = slices.DeleteFunc(t.waits, func(other *trackerWait) bool { return other == w })
}
