package driver

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/remoting"
)

// delayProxy puts a broker at a distance. Requests are held for the whole round trip and answers pass at once, which
// looks the same to a client and costs less. A stand-in for the name server gives out the proxy's address.
type delayProxy struct {
	nameServer, broker string
	stop               context.CancelFunc
	running            sync.WaitGroup
}

// pump copies one direction of a connection until either side closes.
type pump func(to, from net.Conn)

func startDelayProxy(access job.Access, roundTrip time.Duration) (_ *delayProxy, err error) {
	ctx, stop := context.WithCancel(context.Background())
	p := &delayProxy{stop: stop}
	if p.broker, err = p.listen(ctx, access.BrokerAddr, delayBy(roundTrip), forward); err == nil {
		p.nameServer, err = p.listen(ctx, access.NameServer, forward, replacing(access.BrokerAddr, p.broker))
	}
	if err != nil {
		p.close()
	}
	return p, err
}

func (p *delayProxy) close() {
	p.stop()
	p.running.Wait()
}

func (p *delayProxy) listen(ctx context.Context, target string, requests, answers pump) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	closeAfter(ctx, listener)
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() {
				ctx, hangUp := context.WithCancel(ctx)
				defer hangUp()
				closeAfter(ctx, client)
				server, err := net.Dial("tcp", target)
				if err != nil {
					return
				}
				closeAfter(ctx, server)
				p.running.Go(func() {
					defer hangUp()
					answers(client, server)
				})
				requests(server, client)
			})
		}
	})
	return listener.Addr().String(), nil
}

func closeAfter(ctx context.Context, c io.Closer) { context.AfterFunc(ctx, func() { _ = c.Close() }) }

func forward(to, from net.Conn) { _, _ = io.Copy(to, from) }

func replacing(old, replacement string) pump {
	return func(to, from net.Conn) {
		for in := bufio.NewReader(from); ; {
			answer, err := remoting.ReadFrame(in)
			if err != nil {
				return
			}
			answer.Body = bytes.ReplaceAll(answer.Body, []byte(old), []byte(replacement))
			frame, err := remoting.AppendFrame(nil, answer)
			if err != nil {
				return
			}
			if _, err := to.Write(frame); err != nil {
				return
			}
		}
	}
}

func delayBy(delay time.Duration) pump {
	type packet struct {
		data []byte
		due  time.Time
	}
	return func(to, from net.Conn) {
		wire := make(chan packet, 4096)
		var writer sync.WaitGroup
		writer.Go(func() {
			for p := range wire {
				sleepUntil(p.due)
				_, _ = to.Write(p.data) // after a failure the other direction hangs up
			}
		})
		defer writer.Wait()
		defer close(wire)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			wire <- packet{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}
}

// sleepUntil sleeps in the kernel, because the runtime's timers can be a millisecond late.
func sleepUntil(due time.Time) {
	for left := time.Until(due); left > 0; left = time.Until(due) {
		timeout := unix.NsecToTimeval(left.Nanoseconds())
		_, _ = unix.Select(0, nil, nil, nil, &timeout) // a signal only makes the loop go round
	}
}
