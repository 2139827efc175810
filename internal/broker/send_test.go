package broker_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

func TestSendRefusals(t *testing.T) {
	runBoth(t, broker.Config{NoAutoCreate: true}, func(t *testing.T, r *rig) {
		huge := strings.Repeat("x", 4<<20+1)
		r.expect(rocketmq.CodeMessageIllegal, send(queue, huge).Command())
		r.expect(byVersion(r, rocketmq.CodeMessageIllegal, rocketmq.CodeSystemError), batch(batchEntry(huge)))
		r.expect(rocketmq.CodeMessageIllegal, batch(batchEntry("x"), protocol.PropDelayLevel, "1"))
		r.expect(rocketmq.CodeSystemError, batch(batchEntry("cut short")[:25]))
		r.expect(byVersion(r, rocketmq.CodeSystemError, rocketmq.CodeInvalidParameter), send(rocketmq.Queue{Topic: topic, ID: 2}, "x").Command())
		r.expect(rocketmq.CodeTopicNotFound, send(rocketmq.Queue{Topic: "absent"}, "x").Command())
		r.expect(rocketmq.CodeGroupNotFound, pull(0, "*").Command())
		require.Empty(t, r.cluster.Records(topic))
	})
}

func TestRoutesFollowTheBrokers(t *testing.T) {
	run(t, broker.Config{Replicas: []string{"broker-a"}}, func(t *testing.T, r *rig) {
		names := r.connect(r.cluster.NameServer(0))
		route := func(topic string) *protocol.Route {
			parsed, err := protocol.ParseRoute(topic, names.do(protocol.RouteRequest(topic)).Body)
			require.NoError(t, err)
			return parsed
		}
		names.expect(rocketmq.CodeTopicNotFound, protocol.RouteRequest("fresh"))
		r.do(send(rocketmq.Queue{Topic: "fresh"}, "x").Command())
		require.Len(t, route("fresh").Writable, protocol.AutoCreatedQueues)
		require.Contains(t, string(names.do(protocol.ClusterInfoRequest()).Body), `"brokerAddrs":{0:"127.0.0.1:`)

		r.cluster.Broker("broker-b").StopListed()
		require.Len(t, route(topic).Writable, 4)
		r.cluster.Broker("broker-a").Stop()
		require.Len(t, route(topic).Writable, 2)
		require.Len(t, route(topic).Readable, 4)

		names.do(command(protocol.ReqDeleteRoute, "topic", topic))
		names.expect(rocketmq.CodeTopicNotFound, protocol.RouteRequest(topic))
	})
}

func TestReplicaServesReadsOnly(t *testing.T) {
	runBoth(t, broker.Config{Replicas: []string{"broker-a"}}, func(t *testing.T, r *rig) {
		r.send("x")
		replica := r.connect(r.cluster.Broker("broker-a").Replica)
		require.Equal(t, []string{"x"}, bodies(r.records(replica.do(pull(0, "*").Command()))))
		replica.expect(rocketmq.CodePullRetry, pull(9, "*").Command())
		replica.expect(byVersion(r, rocketmq.CodeNotWritable, rocketmq.CodeBusy), send(queue, "y").Command())
	})
}

func TestDelaysAndTimers(t *testing.T) {
	runBoth(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.send("level", protocol.PropDelayLevel, "2")
		r.send("clamped", protocol.PropDelayLevel, "99")
		r.send("timer", protocol.PropTimerDelaySec, "3")
		r.do(batch(batchEntry("batched", protocol.PropDelayLevel, "2")))
		require.Equal(t, byVersion(r, []string{"timer", "batched"}, []string{"batched"}), bodies(r.cluster.Records(topic)))
		pass(5*time.Second - time.Millisecond)
		require.ElementsMatch(t, []string{"timer", "batched"}, bodies(r.cluster.Records(topic)))
		pass(time.Millisecond)
		require.Len(t, r.cluster.Records(topic), 3)
		r.cluster.Advance(2 * time.Hour)
		require.Equal(t, []string{"level", "clamped"}, bodies(r.cluster.Records(topic))[2:])
	})
}

func TestRecall(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		recalled := r.send("recalled", protocol.PropTimerDelaySec, "60").Fields.Get("recallHandle")
		kept := r.send("kept", protocol.PropTimerDelaySec, "60").Fields.Get("recallHandle")
		r.do(recall(topic, recalled))
		r.cluster.Advance(time.Minute)
		r.expect(rocketmq.CodeIllegalOperation, recall(topic, kept))
		require.Equal(t, []string{"kept"}, bodies(r.cluster.Records(topic)))
	})
}

func TestRetriesEndInDeadLetters(t *testing.T) {
	runBoth(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.send("x", protocol.PropUniqueKey, "ID1")
		failed := r.cluster.Records(topic)[0]
		sendBack := func() {
			r.do(protocol.SendBack{Group: group, Topic: topic, LogOffset: failed.LogOffset, MaxRetries: 2}.Command())
		}
		for i, wait := range []time.Duration{10 * time.Second, 30 * time.Second} {
			sendBack()
			pass(wait - time.Millisecond)
			require.Len(t, r.cluster.Records(protocol.RetryTopic(group)), i)
			pass(time.Millisecond)
			failed = r.cluster.Records(protocol.RetryTopic(group))[i]
			require.Equal(t, []any{topic, "ID1", i + 1}, []any{failed.Topic, failed.ID, failed.Retries})
		}
		sendBack()
		require.Equal(t, []string{"x"}, bodies(r.cluster.Records(protocol.DeadLetterTopic(group))))

		r.do(fallback(2, 2))
		require.Len(t, r.cluster.Records(protocol.DeadLetterTopic(group)), byVersion(r, 2, 1))
	})
}

func TestTransactionChecks(t *testing.T) {
	runBoth(t, broker.Config{CheckEvery: time.Second}, func(t *testing.T, r *rig) {
		r.do(heartbeat("one"))
		r.do(endTransaction(r.do(prepare(queue, "committed")), "shop", protocol.FlagCommit))
		r.do(endTransaction(r.do(prepare(queue, "rolled back")), "shop", protocol.FlagRollback))
		r.do(prepare(queue, "checked"))
		pass(6 * time.Second)
		checks := r.received(protocol.ReqCheckTransaction)
		require.Len(t, checks, 1)
		require.Equal(t, topic, r.records(checks[0])[0].Topic)
		r.do(decide("shop", checks[0].Fields.Get("tranStateTableOffset"), checks[0].Fields.Get("commitLogOffset"), protocol.FlagCommit))

		r.do(prepare(queue, "abandoned"))
		pass(time.Minute)
		require.Len(t, r.received(protocol.ReqCheckTransaction), 15)
		require.Equal(t, []string{"committed", "checked"}, bodies(r.cluster.Records(topic)))
	})
}

func TestReplyReachesTheRequester(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.expect(rocketmq.CodeSystemError, reply("one"))
		r.do(heartbeat("one"))
		answers := r.begin(reply("one"))
		push := r.received(protocol.ReqPushReply)[0]
		require.Equal(t, "pong", string(push.Body))
		require.Equal(t, "c1", rocketmq.Properties(push.Fields.Get("properties")).Get(protocol.PropCorrelationID))
		r.conn.Reply(push, &remoting.Command{})
		require.Equal(t, rocketmq.CodeSuccess, (<-answers).Status())
	})
}

func TestQueryByKey(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.send("a", protocol.PropKeys, "k1 k2")
		r.send("b", protocol.PropKeys, "k2", protocol.PropUniqueKey, "U")
		require.Equal(t, []string{"a", "b"}, bodies(r.records(r.do(queryByKey("k2")))))
		require.Equal(t, []string{"b"}, bodies(r.records(r.do(queryByKey("U")))))
		r.expect(rocketmq.CodeQueryNotFound, queryByKey("k"))
	})
}
