package admin_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"
	"go.uber.org/goleak"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// These tests inject faults. What needs none is in internal/e2e, where it also
// runs against real clusters.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const topic, group = "orders", "billing"

var (
	onA = rocketmq.Queue{Topic: topic, Broker: "broker-a"}
	onB = rocketmq.Queue{Topic: topic, Broker: "broker-b"}
)

type fixture struct {
	*admin.Admin
	cluster *broker.Cluster
	client  *client.Client
}

// start returns a cluster with the group, and the topic with 5 messages on each broker.
func start(t *testing.T, config broker.Config) fixture {
	t.Parallel()
	cluster := broker.Start(t, config)
	cluster.CreateTopic(topic, 1)
	cluster.CreateGroup(group)
	for range 5 {
		cluster.Store(onA, broker.Raw{Body: []byte("a")})
		cluster.Store(onB, broker.Raw{Body: []byte("b")})
	}
	c, err := client.New(client.WithNameServers(cluster.NameServers()...))
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return fixture{admin.New(c), cluster, c}
}

// join makes the fixture's client a member of the group at broker-a.
func (f fixture) join(t *testing.T, model string) {
	inst, err := instance.Of((*instance.Handle)(f.client))
	require.NoError(t, err)
	_, err = inst.CallMaster(t.Context(), onA, protocol.Heartbeat{ClientID: inst.ID, Consumers: []protocol.ConsumerData{
		{Group: group, Type: protocol.ConsumePush, Model: model, From: protocol.FromFirstOffset},
	}}.Command())
	require.NoError(t, err)
}

func requireFailedOn(t *testing.T, err error, failed string, succeeded ...string) {
	t.Helper()
	partial, ok := errors.AsType[*admin.PartialError](err)
	require.True(t, ok, "%v", err)
	require.Equal(t, succeeded, partial.Succeeded)
	require.Len(t, partial.Failed, 1)
	require.Error(t, partial.Failed[failed])
	require.ErrorContains(t, err, failed)
}

func errOf[T any](_ T, err error) error { return err }

func TestBadInputIsRefusedBeforeAnythingIsSent(t *testing.T) {
	f, ctx := start(t, broker.Config{}), t.Context()
	var requests atomic.Int64
	f.cluster.Intercept(func(broker.Request) *broker.Fault {
		requests.Inc()
		return nil
	})
	for cause, err := range map[string]error{
		"client":          admin.New(nil).CreateTopic(ctx, topic),
		"topic":           f.CreateTopic(ctx, "my.orders"),
		"group":           f.CreateGroup(ctx, ""),
		"option":          f.UpdateTopic(ctx, topic, nil),
		"WithQueues":      f.CreateTopic(ctx, topic, admin.WithQueues(0)),
		"WithReadQueues":  f.CreateTopic(ctx, topic, admin.WithQueues(4), admin.WithReadQueues(2)),
		"WithPermission":  f.CreateTopic(ctx, topic, admin.WithPermission(9)),
		"WithMessageType": f.CreateTopic(ctx, topic, admin.WithMessageType("ordered")),
		"WithAttribute":   f.CreateTopic(ctx, topic, admin.WithAttribute("reserve.time", "1,-message.type")),
		"WithMaxRetries":  f.UpdateGroup(ctx, group, admin.WithMaxRetries(-1)),
		"position":        errOf(f.ResetOffsets(ctx, group, topic, admin.ToOffsets(nil))),
		"key":             errOf(f.MessagesByKey(ctx, topic, "two keys")),
		"id":              errOf(f.MessageByID(ctx, topic, " ")),
		"offset":          errOf(f.MessageAt(ctx, onA, -1)),
	} {
		invalid, ok := errors.AsType[*rocketmq.InvalidError](err)
		require.True(t, ok, "%s: %v", cause, err)
		assert.Equal(t, cause, invalid.What)
	}
	assert.Zero(t, requests.Load())

	f.client.Close()
	require.ErrorIs(t, errOf(f.ListTopics(ctx)), rocketmq.ErrClosed)
}

func TestReadsReturnWhatTheOtherBrokersSaid(t *testing.T) {
	f, ctx := start(t, broker.Config{}), t.Context()
	f.cluster.Broker("broker-b").StopListed()

	topics, err := f.ListTopics(ctx)
	requireFailedOn(t, err, "broker-b", "broker-a")
	assert.Equal(t, []admin.Topic{{Name: topic, Brokers: map[string]admin.TopicConfig{
		"broker-a": {Queues: 1, ReadQueues: 1, Permission: admin.ReadWrite, Type: admin.Normal},
	}}}, topics)
	ranges, err := f.Offsets(ctx, topic)
	requireFailedOn(t, err, "broker-b", "broker-a")
	assert.Equal(t, []admin.QueueRange{{Queue: onA, End: 5}}, ranges)

	err = errOf(f.MessageByID(ctx, topic, "some-id"))
	requireFailedOn(t, err, "broker-b", "broker-a")
	assert.NotErrorIs(t, err, admin.ErrMessageNotFound, "it may be on the broker that is down")
}

func TestRepeatingAFailedChangeFinishesIt(t *testing.T) {
	f, ctx := start(t, broker.Config{NameServers: 2}), t.Context()
	b := f.cluster.Broker("broker-b")
	b.StopListed()
	requireFailedOn(t, f.CreateTopic(ctx, "new", admin.WithQueues(2)), "broker-b", "broker-a")
	requireFailedOn(t, f.DeleteTopic(ctx, topic), "broker-b", "broker-a")

	require.NoError(t, b.Start())
	// A failed dial is remembered for a moment.
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.NoError(t, f.CreateTopic(ctx, "new", admin.WithQueues(2)))
	}, time.Minute, 10*time.Millisecond)
	assert.Len(t, f.cluster.Queues("new"), 4)
	require.NoError(t, f.DeleteTopic(ctx, topic))
	assert.Empty(t, f.cluster.Queues(topic))
}

func TestABrokerWithOnlyAReplicaIsReported(t *testing.T) {
	f := start(t, broker.Config{Replicas: []string{"broker-a"}})
	a := f.cluster.Broker("broker-a")
	a.Stop()
	brokers, err := f.ListBrokers(t.Context())
	require.NoError(t, err)
	assert.Equal(t, admin.Broker{Name: "broker-a", Cluster: broker.ClusterName, Replicas: map[int64]string{1: a.Replica.Addr()}}, brokers[0])

	err = f.CreateGroup(t.Context(), "new")
	requireFailedOn(t, err, "broker-a", "broker-b")
	require.ErrorIs(t, err, rocketmq.ErrNoBroker)
}

func TestLagLeavesOutExpiredMessages(t *testing.T) {
	f := start(t, broker.Config{})
	f.cluster.Commit(group, onA, 1)
	f.cluster.Expire(onA, 3)
	lags, err := f.Lag(t.Context(), group)
	require.NoError(t, err)
	assert.Equal(t, []admin.QueueLag{{QueueRange: admin.QueueRange{Queue: onA, First: 3, End: 5}, Committed: 1, Lag: 2}}, lags)
}

func TestResetMovesNothingWhileABrokerIsDown(t *testing.T) {
	f := start(t, broker.Config{})
	f.cluster.Broker("broker-b").StopListed()
	requireFailedOn(t, errOf(f.ResetOffsets(t.Context(), group, topic, admin.ToEnd())), "broker-b")
	assert.Empty(t, f.cluster.Committed(group, topic))

	_, err := f.ResetOffsets(t.Context(), group, topic, admin.ToOffsets(map[rocketmq.Queue]int64{onA: 2}))
	require.NoError(t, err, "the broker that is down has no part in this")
}

func TestResetOutlastsAMemberThatCommitsMeanwhile(t *testing.T) {
	f := start(t, broker.Config{Version: broker.V4})
	f.join(t, protocol.ModelClustering)
	var interfering atomic.Int64
	f.cluster.Intercept(func(r broker.Request) *broker.Fault {
		if r.Code == protocol.ReqResetOffsets && r.Server == onA.Broker && interfering.Dec() >= 0 {
			f.cluster.Commit(group, onA, 4)
		}
		return nil
	})
	interfering.Store(2)
	_, err := f.ResetOffsets(t.Context(), group, topic, admin.ToFirst())
	require.NoError(t, err)
	assert.Equal(t, map[rocketmq.Queue]int64{onA: 0, onB: 0}, f.cluster.Committed(group, topic))

	interfering.Store(1000)
	moved, err := f.ResetOffsets(t.Context(), group, topic, admin.ToFirst())
	require.ErrorIs(t, err, admin.ErrGroupActive)
	assert.Equal(t, map[rocketmq.Queue]int64{onB: 0}, moved)
}

func TestResetSendsAGroupsFirstCommitAlone(t *testing.T) {
	f := start(t, broker.Config{})
	f.cluster.CreateTopic(topic, 8)
	var commits atomic.Int64
	f.cluster.Intercept(func(r broker.Request) *broker.Fault {
		if r.Code != protocol.ReqUpdateOffset || r.Server != onA.Broker {
			return nil
		}
		commits.Inc()
		return &broker.Fault{Delay: 50 * time.Millisecond, Code: rocketmq.CodeSystemError}
	})
	requireFailedOn(t, errOf(f.ResetOffsets(t.Context(), group, topic, admin.ToEnd())), "broker-a", "broker-b")
	assert.EqualValues(t, 1, commits.Load())
}

func TestUpdateTopicRepeatsAChangeThatTheNameServerMissed(t *testing.T) {
	f := start(t, broker.Config{})
	var stale atomic.String
	var writes atomic.Int64
	f.cluster.Intercept(func(r broker.Request) *broker.Fault {
		// A real broker registers only what differs from its table, as a spelt-out attribute does.
		if r.Code == protocol.ReqCreateTopic && (writes.Load() == 0 || r.Fields.Get("attributes") != "") {
			writes.Inc()
		}
		if r.Code != protocol.ReqRoute || writes.Load() > 1 {
			return nil
		}
		return &broker.Fault{Rewrite: func(answer *remoting.Command) {
			stale.CompareAndSwap("", string(answer.Body))
			answer.Body = []byte(stale.Load())
		}}
	})
	require.NoError(t, f.UpdateTopic(t.Context(), topic, admin.WithQueues(3), admin.OnBrokers(onA.Broker)))
	assert.EqualValues(t, 2, writes.Load())
	described, err := f.DescribeTopic(t.Context(), topic)
	require.NoError(t, err)
	assert.Equal(t, admin.TopicConfig{Queues: 3, ReadQueues: 3, Permission: admin.ReadWrite, Type: admin.Normal}, described.Brokers[onA.Broker])
}

func TestABroadcastGroupCannotBeReset(t *testing.T) {
	f := start(t, broker.Config{})
	f.join(t, protocol.ModelBroadcast)
	require.ErrorIs(t, errOf(f.ResetOffsets(t.Context(), group, topic, admin.ToFirst())), rocketmq.ErrUnsupported)
}
