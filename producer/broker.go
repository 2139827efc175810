package producer

import (
	"context"
	"time"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	// slowAnswer is the time to answer from which a broker is avoided.
	slowAnswer = 500 * time.Millisecond
	// probePause follows a probe that failed. It need not grow, since no message waits for a probe.
	probePause = 200 * time.Millisecond
)

// health ranks brokers, the best first.
type health uint8

const (
	healthy health = iota
	slow
	refusing
	unreachable
	absent
)

// brokerKey has the name too, since all brokers behind a proxy share its address.
type brokerKey struct{ name, addr string }

// broker is what the producer knows of one master, across topics.
type broker struct {
	brokerKey
	// These two are used without the lock.
	conn      atomic.Pointer[remoting.Conn]
	timerConn atomic.Pointer[remoting.Conn] // on which it has shown a version with timers

	flying  int
	heardAt time.Time // of the last answer, or the launch that ended an idle spell
	ailment health
	probeAt time.Time
	probing bool
	// onProbation lasts from a good probe until a message is stored quickly.
	// Only a broker that answers probes but fails messages is avoided for long.
	onProbation bool
	backoff     instance.Backoff
}

// broker returns the one value for a name and address. mu is held.
func (p *Producer) broker(name, addr string) *broker {
	key := brokerKey{name, addr}
	if p.brokers[key] == nil {
		p.brokers[key] = &broker{brokerKey: key, backoff: instance.Backoff{Min: 50 * time.Millisecond, Max: 2 * time.Second}}
	}
	return p.brokers[key]
}

func (b *broker) health(now time.Time) health {
	if b.flying > 0 && now.Sub(b.heardAt) >= slowAnswer {
		return max(slow, b.ailment)
	}
	return b.ailment
}

func (b *broker) noteLaunch(now time.Time) {
	if b.flying++; b.flying == 1 {
		b.heardAt = now
	}
}

func (b *broker) noteLanding(now time.Time) {
	b.flying--
	b.heardAt = now
}

func (b *broker) noteSuccess(took time.Duration, now time.Time) {
	if took >= slowAnswer {
		if b.ailment = slow; b.onProbation {
			b.probeAt = now.Add(4 * took)
		}
		return
	}
	b.ailment, b.onProbation = healthy, false
	b.backoff.Reset()
}

func (b *broker) noteFailure(ailment health, now time.Time) {
	if b.ailment == healthy {
		b.probeAt = now.Add(b.backoff.Next())
	}
	b.ailment = ailment
}

// probeIfDue finds out whether a broker that is avoided answers again, without
// making a message wait for it. mu is held.
func (p *Producer) probeIfDue(k *link, now time.Time) {
	b, queue := k.broker, k.lanes[0].queue
	if b.ailment == healthy || b.probing || now.Before(b.probeAt) {
		return
	}
	b.probing = true
	p.spawn(func() {
		ctx, cancel := context.WithTimeout(p.life, p.attemptTimeout)
		defer cancel()
		answer, err := p.instance.Remoting.Invoke(ctx, b.addr, protocol.PingRequest(queue))

		p.mu.Lock()
		defer p.mu.Unlock()
		b.probing = false
		if err != nil || answer.Status() == rocketmq.CodeGoAway || time.Since(now) >= slowAnswer {
			b.ailment, b.probeAt = max(b.ailment, slow), time.Now().Add(probePause)
		} else {
			b.ailment, b.onProbation = healthy, true
		}
	})
}
