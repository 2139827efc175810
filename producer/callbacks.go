package producer

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/rocketmq/rocketmq/internal/instance"
)

// runCallbacks is the one goroutine that calls back, until the producer has
// been aborted and nobody is left to tell.
func (p *Producer) runCallbacks() {
	p.mu.Lock()
	for !p.aborted || p.settled.first != nil {
		b := p.settled.pop()
		p.mu.Unlock()
		if b == nil {
			<-p.callbacksDue
			p.mu.Lock()
			continue
		}
		p.callBack(b)
		p.mu.Lock()
		p.backlog.sub(b.load())
		p.retire(b)
		p.announceRoom()
	}
	p.mu.Unlock()
}

// callBack calls each callback of a batch once. If one ends the goroutine, as
// t.Fatal does, another goroutine takes over.
func (p *Producer) callBack(b *batch) {
	returned := false
	defer func() {
		if !returned {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.settled.pushFront(b)
			p.spawn(p.runCallbacks)
		}
	}()
	for b.calledBack < len(b.entries) {
		if err := instance.Guard(b.callRest); err != nil {
			p.instance.Report(fmt.Errorf("rocketmq: send callback: %w", err))
		}
	}
	returned = true
}

// callRest counts a callback before it calls it, so that it can go on after a panic.
func (b *batch) callRest() error {
	for b.calledBack < len(b.entries) {
		index := b.calledBack
		b.calledBack++
		if callback := b.entries[index].callback; callback != nil {
			callback(b.result(index), b.outcome.err)
		}
	}
	return nil
}

// inCallback reports whether the calling goroutine is running callbacks. Only
// its stack can tell, so this is asked only of a sender that is about to block.
func inCallback() bool {
	var callers [32]uintptr
	for skip := 0; ; skip += len(callers) {
		n := runtime.Callers(skip, callers[:])
		for _, pc := range callers[:n] {
			if strings.HasSuffix(runtime.FuncForPC(pc-1).Name(), "producer.(*Producer).runCallbacks") {
				return true
			}
		}
		if n < len(callers) {
			return false
		}
	}
}
