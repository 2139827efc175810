package remoting_test

import (
	"bufio"
	"context"
	"errors"
	"math"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

const stallTimeout = 5 * time.Second

// peer is the far end of a connection, which a test drives frame by frame.
type peer struct {
	t      *testing.T
	socket net.Conn
	reader *bufio.Reader
}

func connect(t *testing.T, config remoting.ConnConfig) (*remoting.Conn, peer) {
	near, far := net.Pipe()
	conn := remoting.NewConn(near, "peer:1", config)
	t.Cleanup(conn.Close)
	return conn, peer{t, far, bufio.NewReader(far)}
}

func (p peer) read() *remoting.Command {
	c, err := remoting.ReadFrame(p.reader)
	require.NoError(p.t, err)
	return c
}

func (p peer) write(c *remoting.Command) {
	frame, err := remoting.AppendFrame(nil, c)
	require.NoError(p.t, err)
	_, err = p.socket.Write(frame)
	require.NoError(p.t, err)
}

func (p peer) echo(request *remoting.Command) {
	p.write(&remoting.Command{Opaque: request.Opaque, Flag: 1, Encoding: request.Encoding, Body: request.Body})
}

// begin sends a request whose error arrives on the channel.
func begin(t *testing.T, conn *remoting.Conn, timeout time.Duration) <-chan error {
	outcome := make(chan error, 1)
	require.NoError(t, conn.Go(&remoting.Command{}, timeout, func(_ *remoting.Command, err error) { outcome <- err }))
	return outcome
}

func TestAnswersInAnyOrderReachTheirCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, far := connect(t, remoting.ConnConfig{})
		requests := make([]*remoting.Command, 200)
		var callers sync.WaitGroup
		for n := range requests {
			callers.Go(func() {
				body := []byte(strconv.Itoa(n))
				answer, err := conn.Invoke(t.Context(), &remoting.Command{Encoding: remoting.Encoding(n % 2), Body: body})
				if assert.NoError(t, err) {
					assert.Equal(t, body, answer.Body)
				}
			})
		}
		for n := range requests {
			requests[n] = far.read()
		}
		for _, request := range slices.Backward(requests) {
			far.echo(request)
		}
		callers.Wait()
	})
}

func TestContextsEndCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, far := connect(t, remoting.ConnConfig{})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go far.read()
		start := time.Now()
		_, err := conn.Invoke(ctx, &remoting.Command{})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotErrorIs(t, err, remoting.ErrNotSent)
		assert.Equal(t, time.Second, time.Since(start))

		_, err = conn.Invoke(ctx, &remoting.Command{})
		require.ErrorIs(t, err, remoting.ErrNotSent)
		require.ErrorIs(t, conn.Oneway(ctx, &remoting.Command{}), remoting.ErrNotSent)
	})
}

func TestLateAnswersAreDiscarded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, far := connect(t, remoting.ConnConfig{})
		var timedOut, calls atomic.Int32
		requests := make([]*remoting.Command, 1000)
		for n := range requests {
			require.NoError(t, conn.Go(&remoting.Command{Body: []byte("late")}, time.Second, func(_ *remoting.Command, err error) {
				if calls.Inc(); errors.Is(err, context.DeadlineExceeded) {
					timedOut.Inc()
				}
			}))
			requests[n] = far.read()
		}
		time.Sleep(2 * time.Second)
		assert.EqualValues(t, len(requests), timedOut.Load())
		assert.Zero(t, remoting.OpenCalls(conn))
		for _, request := range requests {
			far.echo(request)
		}

		time.Sleep(time.Minute) // the late answers have shown that the peer lives
		go func() { far.echo(far.read()) }()
		answer, err := conn.Invoke(t.Context(), &remoting.Command{Body: []byte("fresh")})
		require.NoError(t, err)
		assert.Equal(t, "fresh", string(answer.Body))
		conn.Close()
		assert.EqualValues(t, len(requests), calls.Load())
	})
}

func TestRequestsFromThePeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, far := connect(t, remoting.ConnConfig{Handler: func(conn *remoting.Conn, request *remoting.Command) {
			conn.Reply(request, &remoting.Command{Body: make([]byte, request.Code<<20)})
		}})
		outcome := begin(t, conn, time.Minute)
		ours := far.read()

		far.write(&remoting.Command{Opaque: 77, Flag: 2}) // one-way, so no answer comes first
		far.write(&remoting.Command{Opaque: ours.Opaque})
		answer := far.read()
		assert.True(t, answer.IsResponse())
		assert.Equal(t, ours.Opaque, answer.Opaque)
		assert.Empty(t, outcome, "the peer's request was taken for an answer")

		far.write(&remoting.Command{Code: 17})
		assert.Equal(t, rocketmq.CodeSystemError, far.read().Status(), "an oversize answer becomes a refusal")
		far.echo(ours)
		assert.NoError(t, <-outcome)
	})
}

func TestWithoutAHandlerRequestsAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, far := connect(t, remoting.ConnConfig{})
		far.write(&remoting.Command{Code: 307})
		assert.ErrorIs(t, far.read().Err("client"), rocketmq.ErrUnsupported)
	})
}

func TestOnewayReturnsOnceWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, far := connect(t, remoting.ConnConfig{})
		outcome := make(chan error, 1)
		go func() { outcome <- conn.Oneway(t.Context(), &remoting.Command{}) }()
		synctest.Wait()
		assert.Empty(t, outcome)
		assert.True(t, far.read().IsOneway())
		assert.NoError(t, <-outcome)
		assert.ErrorIs(t, conn.Oneway(t.Context(), &remoting.Command{}), remoting.ErrConnLost, "nobody reads this one")
	})
}

func TestOversizeRequestLeavesTheConnectionAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, far := connect(t, remoting.ConnConfig{})
		_, err := conn.Invoke(t.Context(), &remoting.Command{Body: make([]byte, remoting.MaxFrameSize)})
		require.ErrorIs(t, err, remoting.ErrBadFrame)
		require.ErrorIs(t, err, remoting.ErrNotSent)
		outcome := begin(t, conn, time.Second)
		far.echo(far.read())
		assert.NoError(t, <-outcome)
	})
}

func TestPeerThatStopsReadingIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _ := connect(t, remoting.ConnConfig{})
		start := time.Now()
		require.ErrorIs(t, <-begin(t, conn, time.Hour), remoting.ErrConnLost)
		assert.Equal(t, stallTimeout, time.Since(start))
		_, err := conn.Invoke(t.Context(), &remoting.Command{})
		assert.ErrorIs(t, err, remoting.ErrNotSent)
	})
}

func TestSilentPeerIsDroppedOnlyAfterATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, far := connect(t, remoting.ConnConfig{})
		parked := begin(t, conn, time.Hour)
		far.read()
		time.Sleep(time.Minute)
		require.True(t, conn.Alive(), "a long poll is no fault")

		start, unanswered := time.Now(), begin(t, conn, time.Second)
		far.read()
		require.ErrorIs(t, <-unanswered, context.DeadlineExceeded)
		require.ErrorIs(t, <-parked, remoting.ErrConnLost)
		assert.Equal(t, stallTimeout, time.Since(start))
	})
}

func TestPeerThatAnswersOthersIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, far := connect(t, remoting.ConnConfig{})
		unanswered, answered := begin(t, conn, time.Second), begin(t, conn, time.Second)
		far.read()
		time.Sleep(700 * time.Millisecond)
		far.echo(far.read())
		require.NoError(t, <-answered)
		require.ErrorIs(t, <-unanswered, context.DeadlineExceeded)
		time.Sleep(time.Minute)
		assert.True(t, conn.Alive())
	})
}

func TestAnswerThatWasOnItsWayDoesNotHideADeadLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, far := connect(t, remoting.ConnConfig{})
		earlier, unanswered := begin(t, conn, time.Second), begin(t, conn, time.Second)
		request := far.read()
		far.read()
		time.Sleep(20 * time.Millisecond)
		far.echo(request)
		require.NoError(t, <-earlier)
		heardAt := time.Now()
		require.ErrorIs(t, <-unanswered, context.DeadlineExceeded)
		assert.True(t, conn.Suspect())
		<-conn.Done()
		assert.Equal(t, stallTimeout, time.Since(heardAt))
	})
}

func TestEachCallHasItsOwnTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, far := connect(t, remoting.ConnConfig{StallTimeout: time.Hour})
		start, outcomes := time.Now(), make(map[time.Duration]<-chan error)
		for _, timeout := range []time.Duration{3 * time.Second, math.MaxInt64, time.Second, 2 * time.Second} {
			outcomes[timeout] = begin(t, conn, timeout)
			far.read()
		}
		for timeout := time.Second; timeout <= 3*time.Second; timeout += time.Second {
			require.ErrorIs(t, <-outcomes[timeout], context.DeadlineExceeded)
			assert.Equal(t, timeout, time.Since(start))
		}
		conn.Close()
		assert.ErrorIs(t, <-outcomes[math.MaxInt64], rocketmq.ErrClosed)
	})
}

func TestBadFrameEndsTheConnection(t *testing.T) {
	for name, frame := range badFrames {
		synctest.Test(t, func(t *testing.T) {
			causes := make(chan error, 2)
			conn, far := connect(t, remoting.ConnConfig{OnClose: func(_ *remoting.Conn, cause error) { causes <- cause }})
			outcome := begin(t, conn, time.Hour)
			far.read()
			_, _ = far.socket.Write(frame)
			err := <-outcome
			assert.ErrorIs(t, err, remoting.ErrConnLost, name)
			assert.ErrorIs(t, err, remoting.ErrBadFrame, name)
			conn.Close()
			assert.Len(t, causes, 1, name)
		})
	}
}
