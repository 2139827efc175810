package broker_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

func TestMembershipIsPerConnection(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		a := r.cluster.Broker("broker-a")
		twin := r.connect(a.Server)
		r.do(heartbeat("one"))
		twin.do(heartbeat("one"))
		twin.do(heartbeat("one"))
		require.JSONEq(t, `{"consumerIdList":["one","one"]}`, string(r.do(protocol.MembersRequest(group)).Body))
		require.Len(t, r.received(protocol.ReqMembersChanged), 2)
		require.Len(t, r.cluster.Queues(protocol.RetryTopic(group)), 1)

		twin.conn.Close()
		require.Len(t, r.received(protocol.ReqMembersChanged), 1)
		r.do(protocol.UnregisterRequest("one", "", group))
		r.expect(rocketmq.CodeSystemError, protocol.MembersRequest(group))

		r.do(heartbeat("one"))
		r.cluster.Advance(time.Hour)
		require.Len(t, a.Members(group), 1)
		pass(131 * time.Second)
		require.Empty(t, a.Members(group))
	})
}

func TestOnlyAGreaterVersionReplacesAFilter(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.send("a", protocol.PropTags, "a")
		r.send("b", protocol.PropTags, "b")
		r.expect(rocketmq.CodeSubscriptionUnknown, pullStored(group, 0))
		subscribe := func(tag string, version int64) []string {
			r.do(heartbeat("one", protocol.Subscription{Topic: topic, Expression: tag, TagHashes: []int32{protocol.JavaHash(tag)}, Version: version}))
			return bodies(r.records(r.do(pullStored(group, 0))))
		}
		require.Equal(t, []string{"a"}, subscribe("a", 5))
		require.Equal(t, []string{"a"}, subscribe("b", 5))
		require.Equal(t, []string{"b"}, subscribe("b", 6))
		r.do(withBody(protocol.ReqHeartbeat, `{"clientID":"one","consumerDataSet":[{"groupName":"billing",
			"subscriptionDataSet":[{"topic":"orders","subString":"a","codeSet":["97"],"subVersion":7}]}]}`))
		require.Equal(t, []string{"a"}, bodies(r.records(r.do(pullStored(group, 7)))))
		r.expect(rocketmq.CodeSubscriptionStale, pullStored(group, 8))
	})
}

func TestLocksLapse(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		owner := func(code int32, clientID string) string {
			r.do(protocol.LockRequest(code, group, clientID, []rocketmq.Queue{queue}))
			return r.cluster.Broker("broker-a").Locks(group)[queue]
		}
		require.Equal(t, "one", owner(protocol.ReqLock, "one"))
		require.Equal(t, "one", owner(protocol.ReqUnlock, "two"))
		pass(59 * time.Second)
		require.Equal(t, "one", owner(protocol.ReqLock, "two"))
		pass(time.Second)
		require.Equal(t, "two", owner(protocol.ReqLock, "two"))
		require.Empty(t, owner(protocol.ReqUnlock, "two"))
	})
}

func TestOffsetsByVersion(t *testing.T) {
	runBoth(t, broker.Config{}, func(t *testing.T, r *rig) {
		start := time.Now()
		r.send("a")
		pass(10 * time.Second)
		r.send("b")
		r.expect(byVersion(r, rocketmq.CodeSuccess, rocketmq.CodeQueryNotFound), protocol.QueryOffsetRequest(group, queue))
		require.Equal(t, byVersion(r, "0", "1"), r.do(protocol.SearchOffsetRequest(queue, start.Add(time.Second))).Fields.Get("offset"))
		require.Equal(t, byVersion(r, "1", "2"), r.do(protocol.SearchOffsetRequest(queue, start.Add(time.Hour))).Fields.Get("offset"))
	})
}

func TestResetOffsets(t *testing.T) {
	runBoth(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.cluster.Broker("broker-a").SetQueues(topic, 1, 1)
		r.send("a")
		r.do(heartbeat("one"))
		r.do(protocol.UpdateOffsetRequest(group, queue, 1))
		const table = `{"offsetTable":{{"topic":"orders","brokerName":"broker-a","queueId":0}:0}}`
		require.Equal(t, table, string(r.do(command(protocol.ReqResetOffsets, "topic", topic, "group", group, "timestamp", 0, "isForce", true)).Body))
		if r.v4 {
			require.Equal(t, table, string(r.received(protocol.ReqPushResetOffsets)[0].Body))
			return
		}
		r.do(protocol.UpdateOffsetRequest(group, queue, 1))
		require.Equal(t, map[rocketmq.Queue]int64{queue: 0}, r.cluster.Committed(group, topic))
		require.Equal(t, "OFFSET_RESET", r.expect(rocketmq.CodePullOffsetMoved, pull(1, "*").Command()).Remark)
		r.do(pull(0, "*").Command())
	})
}

func TestOperatorsReachAMember(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		id := r.send("x").Fields.Get("msgId")
		r.do(heartbeat("one"))
		answers := r.begin(command(protocol.ReqConsumeDirectly, "consumerGroup", group, "clientId", "one", "msgId", id))
		asked := r.received(protocol.ReqConsumeDirectly)[0]
		require.Equal(t, []string{"x"}, bodies(r.records(asked)))
		r.conn.Reply(asked, withBody(0, "verdict"))
		require.Equal(t, "verdict", string((<-answers).Body))

		const table = `{{"topic":"orders","brokerName":"broker-a","queueId":0}:7}`
		answers = r.begin(command(223, "group", group, "topic", topic))
		r.conn.Reply(r.received(protocol.ReqConsumerStatus)[0], withBody(0, `{"messageQueueTable":`+table+`}`))
		require.Contains(t, string((<-answers).Body), `"one":`+table)

		r.expect(207, command(protocol.ReqRunningInfo, "consumerGroup", group, "clientId", "one"))
	})
}

func TestStatisticsOfAGroup(t *testing.T) {
	runBoth(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.send("a")
		r.send("b")
		r.do(heartbeat("one", protocol.Subscription{Topic: topic, Expression: "*"}))
		r.cluster.Commit("stopped", queue, 1)
		require.JSONEq(t, `{"groupList":["billing","stopped"]}`, string(r.do(command(protocol.ReqTopicGroups, "topic", topic)).Body))
		require.Contains(t, string(r.do(command(protocol.ReqGroupConnections, "consumerGroup", group)).Body), `"clientId":"one"`)
		require.Contains(t, string(r.do(command(protocol.ReqConsumeStats, "consumerGroup", "stopped")).Body), `"queueId":0}:{"brokerOffset":2,"consumerOffset":1,`)

		r.do(command(protocol.ReqDeleteGroup, "groupName", "stopped", byVersion(r, "removeOffset", "cleanOffset"), true))
		require.Empty(t, r.cluster.Committed("stopped", topic))
	})
}
