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

func TestPullReturnsWhatWasSent(t *testing.T) {
	runBoth(t, broker.Config{}, func(t *testing.T, r *rig) {
		sent := r.send("你好", protocol.PropTags, "订单", protocol.PropUniqueKey, "ID1")
		r.do(batch(append(batchEntry("b", protocol.PropTags, "x"), batchEntry("c", protocol.PropTags, "订单")...)))
		answer := r.do(pull(0, "订单 || other").Command())
		require.Equal(t, byVersion(r, remoting.Binary, remoting.JSON), answer.Encoding)
		got := r.records(answer)
		require.Equal(t, []string{"你好", "c"}, bodies(got))
		require.Equal(t, "ID1", got[0].ID)
		require.Equal(t, sent.Fields.Get("msgId"), got[0].OffsetID())
		require.EqualValues(t, 2, got[1].Offset)
		require.Equal(t, broker.ClusterName, got[1].Property(protocol.PropCluster))
	})
}

func TestPullLimits(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		for range 900 {
			r.cluster.Store(queue, broker.Raw{Body: []byte("x")})
		}
		require.Len(t, r.records(r.do(pull(0, "*").Command())), 32)
		require.Equal(t, "800", r.expect(rocketmq.CodePullRetry, pull(0, "rare").Command()).Fields.Get("nextBeginOffset"))
		for _, kib := range []int{100, 100, 300} {
			r.send(strings.Repeat("x", kib<<10))
		}
		require.Len(t, r.records(r.do(pull(900, "*").Command())), 2)
		require.Len(t, r.records(r.do(pull(902, "*").Command())), 1)
		r.cluster.Broker("broker-a").SetOnDisk(true)
		require.Len(t, r.records(r.do(pull(0, "*").Command())), 8)
	})
}

func TestPullOutsideTheQueue(t *testing.T) {
	runBoth(t, broker.Config{}, func(t *testing.T, r *rig) {
		next := func(code rocketmq.Code, offset int64) string {
			return r.expect(code, pull(offset, "*").Command()).Fields.Get("nextBeginOffset")
		}
		require.Equal(t, "0", next(rocketmq.CodePullNothingNew, 0))
		require.Equal(t, "0", next(rocketmq.CodePullOffsetMoved, 5))
		for range 3 {
			r.send("x")
		}
		r.cluster.Expire(queue, 2)
		require.Equal(t, "2", next(rocketmq.CodePullOffsetMoved, 1))
		require.Equal(t, "3", next(rocketmq.CodePullNothingNew, 3))
		require.Equal(t, "3", next(rocketmq.CodePullOffsetMoved, 4))
	})
}

func TestLongPollWaitsForAMatch(t *testing.T) {
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		poll := pull(0, "a")
		poll.Suspend = 15 * time.Second
		answers := r.begin(poll.Command())
		r.send("other", protocol.PropTags, "b")
		pass(time.Second)
		require.Empty(t, answers)
		r.send("wanted", protocol.PropTags, "a")
		require.Equal(t, []string{"wanted"}, bodies(r.records(<-answers)))

		poll.Offset = 2
		start := time.Now()
		r.expect(rocketmq.CodePullNothingNew, poll.Command())
		require.Equal(t, poll.Suspend, time.Since(start))
	})
}

func TestSQLFilters(t *testing.T) {
	sql := func(expression string) (pulling, checking *remoting.Command) {
		p := pull(0, expression)
		p.Subscription.Type = protocol.ExpressionSQL
		return p.Command(), protocol.FilterCheck{Group: group, Subscription: *p.Subscription}.Command()
	}
	run(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.send("small", "n", "3")
		r.send("large", "n", "10")
		pulling, checking := sql("n > 3")
		r.do(checking)
		require.Equal(t, []string{"large"}, bodies(r.records(r.do(pulling))))
		pulling, checking = sql("n >")
		r.expect(rocketmq.CodeBadFilter, checking)
		require.Len(t, r.records(r.do(pulling)), 2)
	})
	run(t, broker.Config{NoSQL: true}, func(_ *testing.T, r *rig) {
		pulling, checking := sql("n > 3")
		r.expect(rocketmq.CodeSystemError, pulling)
		r.expect(rocketmq.CodeSystemError, checking)
	})
}
