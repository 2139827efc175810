package broker_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

func TestFaults(t *testing.T) {
	unconfirm := func(answer *remoting.Command) { answer.Code = int32(rocketmq.CodeFlushTimeout) }
	for name, c := range map[string]struct {
		fault  broker.Fault
		code   rocketmq.Code
		err    error
		took   time.Duration
		stored int
	}{
		"refuse":      {fault: broker.Fault{Code: rocketmq.CodeBusy}, code: rocketmq.CodeBusy},
		"drop":        {fault: broker.Fault{Drop: true}, err: context.DeadlineExceeded, took: 30 * time.Second},
		"drop answer": {fault: broker.Fault{DropAnswer: true}, err: context.DeadlineExceeded, took: 30 * time.Second, stored: 1},
		"cut":         {fault: broker.Fault{Cut: true}, err: remoting.ErrConnLost},
		"cut answer":  {fault: broker.Fault{CutAnswer: true}, err: remoting.ErrConnLost, stored: 1},
		"delay":       {fault: broker.Fault{Delay: time.Second, DelayAnswer: time.Second}, took: 2 * time.Second, stored: 1},
		"rewrite":     {fault: broker.Fault{Rewrite: unconfirm}, code: rocketmq.CodeFlushTimeout, stored: 1},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, broker.Config{}, func(t *testing.T, r *rig) {
				r.cluster.Intercept(func(request broker.Request) *broker.Fault {
					if request.IsSend() && request.Queue() == queue {
						return &c.fault
					}
					return nil
				})
				start := time.Now()
				answer, err := r.try(send(queue, "x").Command())
				require.ErrorIs(t, err, c.err)
				if err == nil {
					require.Equal(t, c.code, answer.Status())
				}
				require.Equal(t, c.took, time.Since(start))
				require.Len(t, r.cluster.Records(topic), c.stored)
			})
		})
	}
}

func TestAHeldRequestIsOvertaken(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		release := make(chan struct{})
		remove := r.cluster.Intercept(func(broker.Request) *broker.Fault { return &broker.Fault{Hold: release} })
		first := r.begin(send(queue, "first").Command())
		remove()
		r.send("second")
		close(release)
		<-first
		require.Equal(t, []string{"second", "first"}, bodies(r.cluster.Records(topic)))
	})
}

func TestRestartKeepsOnlyWhatIsStored(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		a := r.cluster.Broker("broker-a")
		r.send("x")
		r.do(heartbeat("one"))
		r.do(protocol.UpdateOffsetRequest(group, queue, 1))
		r.do(protocol.LockRequest(protocol.ReqLock, group, "one", []rocketmq.Queue{queue}))
		a.SetGoingAway(true)
		r.expect(rocketmq.CodeGoAway, send(queue, "y").Command())

		a.Stop()
		<-r.conn.Done()
		_, err := r.network.Dial(t.Context(), "tcp", a.Addr())
		require.ErrorContains(t, err, "refused")
		require.NoError(t, a.Start())
		r.peer = r.connect(a.Server)
		require.Equal(t, []string{"x"}, bodies(r.records(r.do(pull(0, "*").Command()))))
		require.Equal(t, "1", r.do(protocol.QueryOffsetRequest(group, queue)).Fields.Get("offset"))
		require.Empty(t, a.Members(group))
		require.Empty(t, a.Locks(group))
	})
}

func TestStopReading(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		a := r.cluster.Broker("broker-a")
		a.StopReading()
		answers := r.begin(send(queue, strings.Repeat("x", 3<<20)).Command())
		pass(10 * time.Second)
		require.Empty(t, r.cluster.Records(topic))
		a.ResumeReading()
		require.Equal(t, rocketmq.CodeSuccess, (<-answers).Status())
		a.StopReading()
		r.begin(send(queue, "left unread at the end").Command())
	})
}

func TestSignaturesAreChecked(t *testing.T) {
	runBoth(t, broker.Config{Accounts: map[string]string{"key": "secret"}}, func(t *testing.T, r *rig) {
		for credentials, want := range map[remoting.Credentials]error{
			{AccessKey: "key", SecretKey: "secret"}:   nil,
			{AccessKey: "key", SecretKey: "wrong"}:    rocketmq.ErrAccessDenied,
			{AccessKey: "other", SecretKey: "secret"}: rocketmq.ErrAccessDenied,
			{}: rocketmq.ErrAccessDenied,
		} {
			request := send(queue, "x").Command()
			credentials.Sign(request)
			answer, err := r.try(request)
			require.NoError(t, err)
			require.ErrorIs(t, answer.Err(""), want)
		}
		require.Len(t, r.cluster.Records(topic), 1)
	})
}

func TestRawRecordsKeepTheirFlags(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.cluster.Store(queue, broker.Raw{SysFlag: protocol.FlagBornHostV6 | protocol.FlagStoreHostV6, Body: []byte("plain")})
		require.Equal(t, []string{"plain"}, bodies(r.records(r.do(pull(0, "*").Command()))))
		r.cluster.Store(queue, broker.Raw{SysFlag: protocol.FlagCompressed, Body: []byte("not zlib")})
		_, err := protocol.DecodeRecords(r.do(pull(1, "*").Command()).Body, "", "")
		require.Error(t, err)
		require.Equal(t, []string{"plain", "not zlib"}, bodies(r.cluster.Records(topic)))
	})
}
