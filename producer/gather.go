package producer

import (
	"time"

	"go.uber.org/atomic"
)

// gathering keeps the senders that one answer has woken in one batch. Left
// alone, the first to run would send its next message by itself, and they would
// travel in ever smaller groups. So batches are held while such senders are
// runnable but have yet to run. That is a wait for the scheduler, not a linger:
// it ends whether or not they send again.
type gathering struct {
	waking atomic.Int64
	lanes  []*lane // held back; guarded by mu
}

// holds reports whether a lane's batch has to wait, and if so notes the lane. mu is held.
func (g *gathering) holds(b *batch, limit load) bool {
	if g.waking.Load() == 0 || b.sealed || b.class.alone() || b.ample(limit) {
		return false
	}
	if l := b.lane; !l.gathered {
		l.gathered, g.lanes = true, append(g.lanes, l)
	}
	return true
}

// resumed is called by each sender that settle has woken. The last lets the batches go.
func (p *Producer) resumed() {
	g := &p.gathering
	if g.waking.Dec() > 0 {
		return
	}
	p.mu.Lock()
	defer p.unlock()
	if len(g.lanes) == 0 {
		return
	}
	lanes, now := g.lanes, time.Now()
	g.lanes = nil
	for _, l := range lanes {
		l.gathered = false
		p.pump(l, now)
	}
}
