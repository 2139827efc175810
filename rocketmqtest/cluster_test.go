package rocketmqtest_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
	"github.com/rocketmq/rocketmq/rocketmqtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const topic, group = "orders", "billing"

// wire makes raw requests to a cluster's broker-a.
type wire struct {
	*rocketmqtest.Cluster
	t      *testing.T
	client *remoting.Client
}

func start(t *testing.T, trust *tls.Config, options ...rocketmqtest.Option) wire {
	cluster := rocketmqtest.Start(t, options...)
	client := remoting.NewClient(remoting.Config{Dial: cluster.Dial, TLS: trust})
	t.Cleanup(client.Close)
	return wire{cluster, t, client}
}

func onFakeTime(t *testing.T, test func(*testing.T, wire)) {
	synctest.Test(t, func(t *testing.T) { test(t, start(t, nil, rocketmqtest.WithMemoryNetwork())) })
}

func (w wire) do(request *remoting.Command) error {
	answer, err := w.client.Invoke(w.t.Context(), broker.Of(w.Cluster).Broker("broker-a").Addr(), request)
	if err != nil {
		return err
	}
	return answer.Err("broker-a")
}

func (w wire) send(topic string) error {
	return w.do((&protocol.Send{Group: "shop", Queue: rocketmq.Queue{Topic: topic}, Body: []byte("x")}).Command())
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, option := range []rocketmqtest.Option{
		rocketmqtest.WithBrokers(0), rocketmqtest.WithBrokers(27), rocketmqtest.WithNameServers(-1), rocketmqtest.WithVersion(7),
		rocketmqtest.WithDelayLevels(), rocketmqtest.WithDelayLevels(-1), rocketmqtest.WithReplicas("broker-z"), rocketmqtest.WithTLS(nil),
		rocketmqtest.WithAccount("key", ""), rocketmqtest.WithTransactionChecks(0, 0), {},
	} {
		_, err := rocketmqtest.New(option)
		require.ErrorIs(t, err, rocketmq.ErrInvalid)
	}
}

func TestSeed(t *testing.T) {
	c := rocketmqtest.Start(t, rocketmqtest.WithBrokers(3))
	for i := range 50 {
		require.NoError(t, c.Seed(&rocketmq.Message{Topic: topic, Tag: "paid", Keys: []string{"a", "b"}, Properties: map[string]string{"名": "值"}, Body: fmt.Append(nil, i)}))
	}
	queues := map[rocketmq.Queue]bool{}
	for i, r := range c.Records(topic) {
		require.Equal(t, []any{fmt.Sprint(i), "paid", []string{"a", "b"}, "值"}, []any{string(r.Body), r.Tag, r.Keys(), r.Property("名")})
		queues[r.Queue] = true
	}
	require.Len(t, queues, 12)

	keyed := &rocketmq.Message{Topic: "keyed", ShardingKey: "a key with a negative hash?", Body: []byte("x")}
	require.NoError(t, c.Seed(keyed, keyed))
	require.Equal(t, c.Records("keyed")[0].Queue, c.Records("keyed")[1].Queue)

	for _, bad := range []*rocketmq.Message{nil, {Topic: topic}, {Topic: "a b", Body: []byte("x")}, {Topic: topic, Tag: "\x01", Body: []byte("x")}} {
		require.ErrorIs(t, c.Seed(bad), rocketmq.ErrInvalid)
	}
	require.ErrorIs(t, c.CreateTopic(topic, 0), rocketmq.ErrInvalid)
}

func TestAdvance(t *testing.T) {
	c := rocketmqtest.Start(t)
	require.NoError(t, c.Seed(
		&rocketmq.Message{Topic: topic, Body: []byte("timer"), DeliverAt: time.Now().Add(24 * time.Hour)},
		&rocketmq.Message{Topic: topic, Body: []byte("level"), DelayLevel: 17},
	))
	require.Empty(t, c.Records(topic))
	c.Advance(time.Hour)
	require.Len(t, c.Records(topic), 1)
	c.Advance(23 * time.Hour)
	require.Equal(t, "timer", string(c.Records(topic)[1].Body))
}

func TestFollowingAGroup(t *testing.T) {
	onFakeTime(t, func(t *testing.T, w wire) {
		time.AfterFunc(time.Second, func() { _ = w.send(topic) })
		records, err := w.WaitForRecords(t.Context(), topic, 1)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorContains(t, w.WaitCaughtUp(ctx, group, topic), "has not finished 1 messages")

		fail := func(r rocketmq.Record) {
			require.NoError(t, w.do(protocol.SendBack{Group: group, Topic: topic, LogOffset: r.LogOffset, MaxRetries: 1}.Command()))
			time.AfterFunc(time.Second, func() { _ = w.do(protocol.UpdateOffsetRequest(group, r.Queue, r.Offset+1)) })
			require.NoError(t, w.WaitCaughtUp(t.Context(), group, topic))
		}
		fail(records[0])
		waiting := w.Retries(group)[0]
		require.Equal(t, []any{topic, 1, int64(-1)}, []any{waiting.Topic, waiting.Retries, waiting.Offset})
		w.Advance(10 * time.Second)
		require.EqualValues(t, 1, w.Lag(group, topic))
		fail(w.Retries(group)[0])
		require.Len(t, w.Retries(group), 1)
		dead := w.DeadLetters(group)[0]
		require.Equal(t, []string{topic, records[0].ID}, []string{dead.Topic, dead.ID})
	})
}

func TestInject(t *testing.T) {
	onFakeTime(t, func(t *testing.T, w wire) {
		inject := func(f rocketmqtest.Fault) func() {
			heal, err := w.Inject(f)
			require.NoError(t, err)
			return heal
		}
		inject(rocketmqtest.Fault{Server: "broker-b", Code: rocketmq.CodeSystemError})
		inject(rocketmqtest.Fault{On: rocketmqtest.Receive, Code: rocketmq.CodeSystemError})
		inject(rocketmqtest.Fault{On: rocketmqtest.Send, Topic: topic, Times: 1, Code: rocketmq.CodeBusy})
		inject(rocketmqtest.Fault{Topic: topic, Times: 1, Code: rocketmq.CodeFlushTimeout})
		inject(rocketmqtest.Fault{Topic: topic, Times: 1, LoseAnswer: true})
		require.NoError(t, w.send("other"))
		require.ErrorContains(t, w.send(topic), "code 2:")
		require.ErrorContains(t, w.send(topic), "code 10:")
		require.ErrorIs(t, w.send(topic), remoting.ErrConnLost)
		require.Len(t, w.Records(topic), 2)

		heal, begin := inject(rocketmqtest.Fault{Latency: time.Second}), time.Now()
		require.NoError(t, w.send(topic))
		slow := time.Since(begin)
		require.GreaterOrEqual(t, slow, time.Second)
		heal()
		require.NoError(t, w.send(topic))
		require.Equal(t, slow, time.Since(begin))

		for _, bad := range []rocketmqtest.Fault{{}, {Server: "broker-z", LoseAnswer: true}, {On: 99, LoseAnswer: true}, {Latency: -1}} {
			_, err := w.Inject(bad)
			require.ErrorIs(t, err, rocketmq.ErrInvalid)
		}
	})
}

func TestRestartOverTLS(t *testing.T) {
	web := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	web.Close()
	roots := x509.NewCertPool()
	roots.AddCert(web.Certificate())
	w := start(t, &tls.Config{RootCAs: roots}, rocketmqtest.WithTLS(&tls.Config{Certificates: web.TLS.Certificates}))

	require.NoError(t, w.send(topic))
	require.NoError(t, w.StopServer("broker-a"))
	require.Error(t, w.send(topic))
	require.NoError(t, w.RestartServer("broker-a"))
	require.Eventually(t, func() bool { return w.send(topic) == nil }, time.Minute, 10*time.Millisecond)
	require.Len(t, w.Records(topic), 2)
	require.ErrorContains(t, w.StopServer("broker-z"), "namesrv-0 broker-a broker-b")

	w.Close()
	require.ErrorIs(t, w.StartServer("broker-a"), rocketmq.ErrClosed)
}

func TestConcurrentSendsGetDistinctOffsets(t *testing.T) {
	const senders, each = 16, 200
	w := start(t, nil)
	var sending errgroup.Group
	for range senders {
		sending.Go(func() (err error) {
			for i := 0; i < each && err == nil; i++ {
				err = w.send(topic)
			}
			return err
		})
	}
	require.NoError(t, sending.Wait())
	records := w.Records(topic)
	require.Len(t, records, senders*each)
	for i, r := range records {
		require.EqualValues(t, i, r.Offset)
	}
}

func TestWithoutAutoCreateATopicMustBeCreated(t *testing.T) {
	w := start(t, nil, rocketmqtest.WithoutAutoCreate())
	require.ErrorIs(t, w.send(topic), rocketmq.ErrTopicNotFound)
	require.NoError(t, w.CreateTopic(topic, 1))
	require.NoError(t, w.send(topic))
	require.NoError(t, w.WaitUntil(t.Context(), func() bool { return len(w.Records(topic)) == 1 }))
}

func TestWithoutSQLAFilterIsRefused(t *testing.T) {
	check := protocol.FilterCheck{
		ClientID: "one", Group: group,
		Subscription: protocol.Subscription{Topic: topic, Type: protocol.ExpressionSQL, Expression: "n > 3"},
	}
	require.NoError(t, start(t, nil).do(check.Command()))
	require.Error(t, start(t, nil, rocketmqtest.WithoutSQL()).do(check.Command()))
}
