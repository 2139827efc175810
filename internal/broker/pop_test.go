package broker_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

func TestPopRevivesWhatIsNotAcknowledged(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		for _, body := range []string{"acked", "batch-acked", "extended", "forgotten"} {
			r.send(body)
		}
		popped := r.do(pop(group, 32, false, 0))
		require.Equal(t, "0 0 0,1,2,3", popped.Fields.Get("msgOffsetInfo"))
		r.do(ack(group, popped, 0, 0))
		r.do(withBody(protocol.ReqBatchAck, fmt.Sprintf(`{"acks":[{"c":%q,"t":%q,"r":"0","so":0,"q":0,"rq":%s,"pt":%s,"b":"Ag=="}]}`,
			group, topic, popped.Fields.Get("reviveQid"), popped.Fields.Get("popTime"))))
		pass(time.Second)
		extended := r.do(changeInvisible(group, popped, 0, 2, time.Minute))
		r.do(ack(group, popped, 0, 2)) // stale, so without effect
		require.EqualValues(t, 2, r.cluster.Lag(group, topic))

		retries := r.records(r.do(pop(group, 32, false, invisibleTime)))
		require.Equal(t, []string{"forgotten"}, bodies(retries))
		require.Equal(t, []any{topic, 1}, []any{retries[0].Topic, retries[0].Retries})
		r.do(command(protocol.ReqAck, "consumerGroup", group, "topic", "%RETRY%billing_orders", "queueId", 0, "offset", 0,
			"extraInfo", retries[0].Property(protocol.PropPopHandle)))
		r.do(ack(group, extended, 2, 2))
		r.cluster.Advance(time.Hour)
		r.expect(rocketmq.CodePollingTimeout, pop(group, 32, false, time.Second))
		require.Zero(t, r.cluster.Lag(group, topic))
	})
}

func TestOrderedPopHoldsTheQueue(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		for _, body := range []string{"a", "b", "c"} {
			r.send(body)
		}
		popped := r.do(pop(group, 2, true, 0))
		r.do(ack(group, popped, 0, 0))
		r.expect(rocketmq.CodePollingTimeout, pop(group, 1, true, time.Second))

		popped = r.do(pop(group, 1, true, invisibleTime))
		require.Equal(t, []string{"b"}, bodies(r.records(popped)))
		require.Equal(t, "0 qo0%1 1;0 0 1", popped.Fields.Get("orderCountInfo"))
		waiting := r.begin(pop(group, 1, true, time.Second))
		r.do(ack(group, popped, 1, 1))
		require.Equal(t, []string{"c"}, bodies(r.records(<-waiting)))
	})
}

func TestAssignmentFollowsTheMode(t *testing.T) {
	runBoth(t, broker.Config{}, func(t *testing.T, r *rig) {
		query := withBody(protocol.ReqAssignment, `{"topic":"orders","consumerGroup":"billing","clientId":"two","strategyName":"AVG"}`)
		if r.v4 {
			r.expect(rocketmq.CodeUnsupported, query)
			r.expect(rocketmq.CodeUnsupported, pop(group, 1, false, 0))
			return
		}
		r.do(heartbeat("one"))
		r.connect(r.cluster.Broker("broker-a").Server).do(heartbeat("two"))
		const form = `{"messageQueueAssignments":[
			{"messageQueue":{"topic":"orders","brokerName":%q,"queueId":%d},"mode":%q},
			{"messageQueue":{"topic":"orders","brokerName":%q,"queueId":%d},"mode":%q}]}`
		require.JSONEq(t, fmt.Sprintf(form, "broker-b", 0, "PULL", "broker-b", 1, "PULL"), string(r.do(query).Body))
		r.do(withBody(protocol.ReqSetRequestMode, `{"topic":"orders","consumerGroup":"billing","mode":"POP"}`))
		require.JSONEq(t, fmt.Sprintf(form, "broker-a", -1, "POP", "broker-b", -1, "POP"), string(r.do(query).Body))
	})
}

func TestASuspendedLeaseIsNoFailure(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.send("x")
		giveBack := changeInvisible(group, r.do(pop(group, 1, false, 0)), 0, 0, time.Second)
		giveBack.Fields.AddBool("suspend", true)
		r.do(giveBack)
		require.Zero(t, r.records(r.do(pop(group, 1, false, 2*time.Second)))[0].Retries)
	})
}
