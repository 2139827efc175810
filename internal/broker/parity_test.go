//go:build real

package broker_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/realcluster"
	"github.com/rocketmq/rocketmq/remoting"
)

// TestAnswersAgreeWithRealBrokers puts the same requests to a real broker and
// to the embedded one, and compares everything that is not a time or an address.
func TestAnswersAgreeWithRealBrokers(t *testing.T) {
	for version, release := range map[broker.Version]realcluster.Version{broker.V4: realcluster.V4, broker.V5: realcluster.V5} {
		t.Run(string(release), func(t *testing.T) {
			cluster, err := realcluster.Start(t.Context(), realcluster.Config{Version: release, Brokers: 1})
			require.NoError(t, err)
			defer func() { require.NoError(t, cluster.Close()) }()
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
			defer cancel()

			want := interview(ctx, t, cluster.NameServers()[0])
			got := interview(ctx, t, broker.Start(t, broker.Config{Version: version, Brokers: 1}).NameServers()[0])
			require.Len(t, got, len(want))
			for i := range want {
				assert.Equal(t, want[i], got[i])
			}
		})
	}
}

// interviewer asks one broker questions and notes the answers.
type interviewer struct {
	*peer
	notes []string
}

var comparedFields = strings.Fields("queueId queueOffset nextBeginOffset minOffset maxOffset offset startOffsetInfo msgOffsetInfo orderCountInfo")

func (i *interviewer) ask(question string, request *remoting.Command) *remoting.Command {
	answer, err := i.try(request)
	require.NoError(i.t, err, question)
	note := fmt.Sprintf("%s: code %d", question, answer.Code)
	for _, field := range comparedFields {
		if value := answer.Fields.Get(field); value != "" && answer.Status() != rocketmq.CodeMessageIllegal {
			note += fmt.Sprintf(" %s=%s", field, value)
		}
	}
	records, _ := protocol.DecodeRecords(answer.Body, queue.Broker, "")
	for _, r := range records {
		note += fmt.Sprintf(" [%s %d %q tag=%s retries=%d]", r.Topic, r.Offset, r.Body, r.Tag, r.Retries)
	}
	i.notes = append(i.notes, note)
	return answer
}

// await waits until a queue is that long, since real brokers index messages after they answer.
func (i *interviewer) await(q rocketmq.Queue, length int64) {
	assert.Eventually(i.t, func() bool {
		end, err := protocol.ParseOffset(i.do(protocol.MaxOffsetRequest(q)))
		return err == nil && end >= length
	}, time.Minute, 10*time.Millisecond, "%v should hold %d messages", q, length)
}

func interview(ctx context.Context, t *testing.T, nameServer string) []string {
	client := remoting.NewClient(remoting.Config{})
	defer client.Close()
	answer, err := client.Invoke(ctx, nameServer, protocol.ClusterInfoRequest())
	require.NoError(t, err)
	info, err := protocol.Unmarshal[protocol.ClusterInfo](answer.Body)
	require.NoError(t, err)
	conn, err := client.Conn(ctx, info.Brokers[queue.Broker].Addr(protocol.MasterID))
	require.NoError(t, err)

	i := &interviewer{peer: &peer{t: t, conn: conn}}
	for _, part := range []func(){i.sends, i.pulls, i.filters, i.offsets, i.retries, i.transactions, i.timers, i.pops, i.administration} {
		part()
	}
	return i.notes
}

func (i *interviewer) sends() {
	i.ask("create", createTopic(topic, 2, 6))
	i.ask("pull of an empty queue", pull(0, "*").Command())
	i.ask("pull beyond an empty queue", pull(3, "*").Command())
	i.ask("offset in an empty queue", command(protocol.ReqQueryOffset, "consumerGroup", group, "topic", topic, "queueId", 0))
	i.ask("send", send(queue, "a", "TAGS", "x", "KEYS", "k1 k2", "UNIQ_KEY", "U1", "n", "3", "s", "it's", "f", "3.5", "b", "true").Command())
	i.ask("batch", batch(append(batchEntry("b", "TAGS", "y", "n", "10"), batchEntry("c", "DELAY", "9", "n", "x")...)))
	i.ask("empty body", send(rocketmq.Queue{Topic: topic, ID: 1}, "").Command())
	i.ask("large body", send(queue, strings.Repeat("x", 4<<20+1)).Command())
	i.ask("large batch", batch(batchEntry(strings.Repeat("x", 4<<20))))
	i.ask("large properties", send(queue, "x", "p", strings.Repeat("x", 1<<15)).Command())
	i.ask("delayed batch", batch(batchEntry("x"), "DELAY", "1"))
	i.ask("no such queue", send(rocketmq.Queue{Topic: topic, ID: 2}, "x").Command())
	for _, name := range []string{"bad topic", strings.Repeat("t", 128), "SCHEDULE_TOPIC_XXXX", "TBW102", "fresh"} {
		i.ask("send to "+name, send(rocketmq.Queue{Topic: name}, "x").Command())
	}
	i.ask("create read-only", createTopic("frozen", 1, 4))
	i.ask("send to read-only", send(rocketmq.Queue{Topic: "frozen"}, "x").Command())
	i.ask("far timer", send(rocketmq.Queue{Topic: "fresh"}, "x", "TIMER_DELAY_SEC", "999999").Command())
	i.ask("missing field", command(protocol.ReqMaxOffset, "topic", topic))
	i.ask("unknown code", command(9999))
	i.await(queue, 3)
}

func (i *interviewer) transactions() {
	q := rocketmq.Queue{Topic: "payments"}
	half := i.ask("prepare", prepare(q, "t"))
	i.ask("pull of the undecided", pullFrom(q))
	i.ask("commit by a stranger", endTransaction(half, "strangers", protocol.FlagCommit))
	i.ask("commit", endTransaction(half, "shop", protocol.FlagCommit))
	i.ask("commit again", endTransaction(half, "shop", protocol.FlagCommit))
	i.ask("roll back", endTransaction(i.do(prepare(q, "u")), "shop", protocol.FlagRollback))
	i.await(q, 2)
	i.ask("pull of the committed", pullFrom(q))
}

func (i *interviewer) timers() {
	handle := i.ask("timer", send(rocketmq.Queue{Topic: "alarms"}, "x", "TIMER_DELAY_SEC", "600", "UNIQ_KEY", "T1").Command()).Fields.Get("recallHandle")
	i.ask("recall on another topic", recall(topic, handle))
	i.ask("recall by nonsense", recall("alarms", "nonsense"))
	i.ask("recall", recall("alarms", handle))
	i.ask("recall again", recall("alarms", handle))
	i.ask("reply to nobody", reply("nobody"))
}

func (i *interviewer) pulls() {
	for offset := range int64(6) {
		i.ask(fmt.Sprint("pull at ", offset-1), pull(offset-1, "*").Command())
	}
	for _, tags := range []string{"y", " x || y ", "none", "||", " "} {
		i.ask("pull of "+tags, pull(0, tags).Command())
	}
	for _, q := range []rocketmq.Queue{{Topic: "absent"}, {Topic: topic, ID: 2}} {
		i.ask("pull of "+q.String(), pullFrom(q))
	}
	i.ask("members of nothing", protocol.MembersRequest(group))
	i.ask("pull without heartbeat", pullStored("other", 1))
	i.ask("heartbeat", heartbeat("one", protocol.Subscription{Topic: topic, Expression: "y", Type: "TAG", TagHashes: []int32{'y'}, Version: 5}))
	i.ask("pull by heartbeat", pullStored(group, 5))
	i.ask("pull by stale heartbeat", pullStored(group, 6))
}

func (i *interviewer) filters() {
	for _, expression := range []string{
		"n = 3", "n = '3'", "n <> 3", "n > 3", "n >= 3.0", "f > 3", "f > 3.0", "n between 3 and 10", "n not between 4 and 9", "n between 9 and 4",
		"s = 'it''s'", "s <> 'x'", "s is null", "s IS NOT NULL", "not (s = 'x')", "TAGS in ('x', 'y')", "TAGS not in ('x')", "n > 3 or TAGS is null",
		"b = true", "b", "TRUE", "n > -1 and n < 5", "s > 'a'", "n = null", "n in (3)", "n ==", "n != 3", "(n = 3", "n like '3'", "3", "(n) = 3",
		"s contains 't'", "s not startswith 'x'",
	} {
		p := pull(0, expression)
		p.Subscription.Topic, p.Subscription.Type = topic, protocol.ExpressionSQL
		i.ask("filter "+expression, p.Command())
		i.ask("check "+expression, protocol.FilterCheck{ClientID: "one", Group: group, Subscription: *p.Subscription}.Command())
	}
}

func (i *interviewer) offsets() {
	i.ask("offset in a young queue", command(protocol.ReqQueryOffset, "consumerGroup", group, "topic", topic, "queueId", 0))
	i.ask("offset without zero", protocol.QueryOffsetRequest(group, queue))
	i.ask("commit", protocol.UpdateOffsetRequest(group, queue, 2))
	i.ask("commit of a new group", protocol.UpdateOffsetRequest("unheard-of", queue, 2))
	i.ask("commit on no topic", protocol.UpdateOffsetRequest(group, rocketmq.Queue{Topic: "absent"}, 2))
	i.ask("search in the past", protocol.SearchOffsetRequest(queue, time.UnixMilli(1)))
	i.ask("search in the future", protocol.SearchOffsetRequest(queue, time.Now().Add(time.Hour)))
	i.ask("reset", command(protocol.ReqResetOffsets, "topic", topic, "group", group, "timestamp", 1, "isForce", true))
	i.ask("commit after reset", protocol.UpdateOffsetRequest(group, queue, 3))
	i.ask("offset after reset", protocol.QueryOffsetRequest(group, queue))
	i.ask("pull after reset", pull(2, "*").Command())
	i.ask("second pull after reset", pull(2, "*").Command())
}

func (i *interviewer) retries() {
	first := i.records(i.do(pull(0, "*").Command()))[0]
	i.ask("view", command(protocol.ReqViewMessage, "offset", first.LogOffset, "topic", topic))
	i.ask("send back to dead letters", protocol.SendBack{Group: group, Topic: topic, LogOffset: first.LogOffset, DelayLevel: -1}.Command())
	i.ask("the same without a topic", protocol.SendBack{Group: "other", LogOffset: first.LogOffset, DelayLevel: -1}.Command())
	i.ask("send back nothing", protocol.SendBack{Group: group, LogOffset: 1 << 40, MaxRetries: 5}.Command())
	for retries := range 3 {
		i.ask(fmt.Sprint("fallback ", retries+1), fallback(retries+1, 2))
	}
	i.do(protocol.LockRequest(protocol.ReqLock, group, "one", []rocketmq.Queue{queue}))
	i.ask("fallback under a lock", fallback(1, 2))
	i.await(rocketmq.Queue{Topic: protocol.DeadLetterTopic(group)}, 3)
	i.ask("dead letters", pullFrom(rocketmq.Queue{Topic: protocol.DeadLetterTopic(group)}))
}

func (i *interviewer) pops() {
	popped := i.ask("pop", pop("poppers", 2, false, 0))
	i.ask("pop too many", pop("poppers", 33, false, 0))
	i.ask("ack", ack("poppers", popped, 0, 0))
	i.ask("ack far off", ack("poppers", popped, 0, 99))
	i.ask("pop the rest", pop("poppers", 32, false, 0))
	i.ask("pop nothing", pop("poppers", 32, false, 0))

	popped = i.ask("ordered pop", pop("orderly", 2, true, 0))
	i.ask("blocked pop", pop("orderly", 2, true, 0))
	i.ask("ack what was not popped", ack("orderly", popped, 0, 2))
	i.ask("ordered ack", ack("orderly", popped, 0, 0))
	i.ask("give up", changeInvisible("orderly", popped, 0, 1, 0))
	i.ask("ordered pop again", pop("orderly", 2, true, 10*time.Second))
}

func (i *interviewer) administration() {
	i.ask("query", queryByKey("k2"))
	i.ask("query by unique key", queryByKey("U1"))
	i.ask("query nothing", queryByKey("k"))
	i.ask("create system topic", createTopic("TBW102", 1, 6))
	i.ask("create bad topic", createTopic("a b", 1, 6))
	i.ask("create compacted", createTopic("compact", 1, 6, "attributes", "+cleanup.policy=COMPACTION"))
	i.ask("send without key", send(rocketmq.Queue{Topic: "compact"}, "x").Command())
	i.ask("change the unchangeable", createTopic("compact", 1, 6, "attributes", "+cleanup.policy=DELETE"))
	i.ask("unknown attribute", createTopic("odd", 1, 6, "attributes", "+a=b"))
	i.ask("describe nothing", command(protocol.ReqTopicConfig, "topic", "absent"))
	i.ask("stats of nothing", command(protocol.ReqTopicStats, "topic", "absent"))
	i.ask("connections of nothing", command(protocol.ReqGroupConnections, "consumerGroup", "absent"))
	i.ask("running info of nobody", command(protocol.ReqRunningInfo, "consumerGroup", group, "clientId", "nobody"))
	i.ask("switch a group off", withBody(protocol.ReqCreateGroup, `{"groupName":"billing","consumeEnable":false}`))
	i.ask("pull while off", pull(0, "*").Command())
	i.ask("delete topic", command(protocol.ReqDeleteTopic, "topic", topic))
	i.ask("end of a deleted topic", protocol.MaxOffsetRequest(queue))
	i.ask("offset in a deleted topic", protocol.QueryOffsetRequest(group, queue))
}
