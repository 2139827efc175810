package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/realcluster"
)

func TestAdminDescribesTheBrokers(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		brokers, err := c.admin.ListBrokers(c.ctx)
		require.NoError(t, err)
		require.Len(t, brokers, 2)
		c.newTopic(1)
		assert.Equal(t, admin.Broker{
			Name: "broker-b", Cluster: "DefaultCluster", Master: c.inst.Broker("broker-b").Addr(0), Replicas: map[int64]string{},
		}, brokers[1])

		status, err := c.admin.DescribeBroker(c.ctx, "broker-b")
		require.NoError(t, err)
		assert.Regexp(t, `^`+string(c.needs.Version[:1])+`\.\d+\.\d+$`, status.Version)
		assert.WithinRange(t, status.StartedAt, time.Now().AddDate(-1, 0, 0), time.Now())
		_, err = c.admin.DescribeBroker(c.ctx, "broker-z")
		require.ErrorIs(t, err, rocketmq.ErrNoBroker)
	})
}

func TestAdminReportsFailuresByBroker(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.name("topic")
		err := c.admin.CreateTopic(c.ctx, topic, admin.WithQueues(1), admin.OnBrokers("broker-a", "broker-z"))
		partial, ok := errors.AsType[*admin.PartialError](err)
		require.True(t, ok, "%v", err)
		assert.Equal(t, []string{"broker-a"}, partial.Succeeded)
		require.ErrorIs(t, partial.Failed["broker-z"], rocketmq.ErrNoBroker)
		assert.Len(t, c.queues(topic), 1)
	})
}

func TestAdminAgreesWithMQAdmin(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		a, topic, group := c.admin, c.newTopic(2), adminNewGroup(c)
		adminFill(c, topic, 4)
		queues := c.queues(topic)
		sent, err := c.peer().Send(c.ctx, realcluster.Message{Topic: topic, Keys: []string{"order-1"}, Body: []byte("from Java"), Codec: realcluster.Zlib})
		require.NoError(t, err)
		_, err = a.ResetOffsets(c.ctx, group, topic, admin.ToOffsets(map[rocketmq.Queue]int64{queues[0]: 1, queues[1]: 2, queues[2]: 3, queues[3]: 4}))
		require.NoError(t, err)
		row := func(output string, cells ...any) {
			t.Helper()
			pattern := `(?m)^\s*`
			for _, cell := range cells {
				pattern += regexp.QuoteMeta(fmt.Sprint(cell)) + `\s+`
			}
			assert.Regexp(t, pattern, output)
		}

		byKey := c.mqadmin("queryMsgByKey", "-t", topic, "-k", "order-1")
		record, err := a.MessageByID(c.ctx, topic, sent[0].ID)
		require.NoError(t, err)
		assert.Equal(t, "from Java", string(record.Body))
		row(byKey, record.ID, record.Queue.ID, record.Offset)

		// mqadmin finds a group's brokers through its retry topic.
		require.NoError(t, a.CreateTopic(c.ctx, "%RETRY%"+group, admin.WithQueues(1)))
		progress := c.mqadmin("consumerProgress", "-g", group)
		lags, err := a.Lag(c.ctx, group)
		require.NoError(t, err)
		require.Len(t, lags, 4)
		for _, lag := range lags {
			row(progress, topic, lag.Queue.Broker, lag.Queue.ID, lag.End, lag.Committed, lag.Lag)
		}

		c.mqadmin("updateTopic", "-c", realcluster.ClusterName, "-t", topic, "-r", "5", "-w", "3", "-p", "4")
		described, err := a.DescribeTopic(c.ctx, topic)
		require.NoError(t, err)
		assert.Equal(t, adminTopicConfig(3, 5, admin.ReadOnly), described.Brokers["broker-a"])
	}, onlyReal)
}

func TestAdminResetsALiveJavaMember(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1, admin.OnBrokers("broker-a")), c.name("group")
		adminFill(c, topic, 5)
		java, err := c.peer().Consume(c.ctx, realcluster.ConsumerConfig{Group: group, Topic: topic, FromFirst: true})
		require.NoError(t, err)
		defer func() { assert.NoError(t, java.Stop(c.ctx)) }()
		c.awaitDrained(group, topic)
		live, err := c.admin.Members(c.ctx, group)
		require.NoError(t, err)
		require.Len(t, live.Members, 1)
		assert.Equal(t, []string{java.ClientID(), "JAVA"}, []string{live.Members[0].ID, live.Members[0].Language})

		_, err = c.admin.ResetOffsets(c.ctx, group, topic, admin.ToOffsets(map[rocketmq.Queue]int64{c.queues(topic)[0]: 3}))
		require.NoError(t, err)
		received, err := java.Wait(c.ctx, 7)
		require.NoError(t, err)
		assert.ElementsMatch(t, []int64{3, 4}, []int64{received[5].Offset, received[6].Offset})
	}, onlyReal)
}

func TestAdminOnASecuredCluster(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		if c.is5() {
			adminLooksUpMessages(t, c)
		} else {
			_, err := c.admin.MessagesByKey(c.ctx, c.newTopic(1), "key")
			require.ErrorIs(t, err, rocketmq.ErrUnsupported)
		}
		adminRedrivesDeadLetters(t, c)
		topic, group := c.newTopic(1), adminNewGroup(c)
		_, err := c.admin.ResetOffsets(c.ctx, group, topic, admin.ToTime(time.Now()))
		require.NoError(t, err)
		require.NoError(t, c.admin.DeleteGroup(c.ctx, group))
		require.NoError(t, c.admin.DeleteTopic(c.ctx, topic))
		stranger := admin.New(c.newClient(client.WithCredentials(realcluster.AccessKey, "a wrong secret")))
		require.ErrorIs(t, stranger.CreateTopic(c.ctx, c.name("topic")), rocketmq.ErrAccessDenied)
	}, secured)
}

func TestAdminThroughTheProxy(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		a, topic, group := admin.New(c.newClient()), c.newTopic(1), adminNewGroup(c)
		adminFill(c, topic, 2)
		_, err := c.admin.ResetOffsets(c.ctx, group, topic, admin.ToFirst())
		require.NoError(t, err)

		direct, err := c.admin.Lag(c.ctx, group, topic)
		require.NoError(t, err)
		lags, err := a.Lag(c.ctx, group, topic)
		require.NoError(t, err)
		assert.Equal(t, direct, lags)
		ranges, err := a.Offsets(c.ctx, topic)
		require.NoError(t, err)
		assert.Equal(t, []admin.QueueRange{direct[0].QueueRange, direct[1].QueueRange}, ranges)

		refusals := map[string]error{
			"CreateTopic": a.CreateTopic(c.ctx, c.name("topic")),
			"UpdateTopic": a.UpdateTopic(c.ctx, topic, admin.WithQueues(2)),
			"DeleteTopic": a.DeleteTopic(c.ctx, topic),
			"CreateGroup": a.CreateGroup(c.ctx, c.name("group")),
			"UpdateGroup": a.UpdateGroup(c.ctx, group, admin.WithMaxRetries(1)),
			"DeleteGroup": a.DeleteGroup(c.ctx, group),
		}
		_, refusals["ListBrokers"] = a.ListBrokers(c.ctx)
		_, refusals["DescribeBroker"] = a.DescribeBroker(c.ctx, "broker-a")
		_, refusals["ListTopics"] = a.ListTopics(c.ctx)
		_, refusals["DescribeTopic"] = a.DescribeTopic(c.ctx, topic)
		_, refusals["ListGroups"] = a.ListGroups(c.ctx)
		_, refusals["DescribeGroup"] = a.DescribeGroup(c.ctx, group)
		_, refusals["Members"] = a.Members(c.ctx, group)
		_, refusals["Lag"] = a.Lag(c.ctx, group)
		_, refusals["ResetOffsets"] = a.ResetOffsets(c.ctx, group, topic, admin.ToEnd())
		_, refusals["MessageByID"] = a.MessageByID(c.ctx, topic, "id")
		_, refusals["MessagesByKey"] = a.MessagesByKey(c.ctx, topic, "key")
		_, refusals["MessageAt"] = a.MessageAt(c.ctx, direct[0].Queue, 0)
		_, refusals["Redrive"] = a.Redrive(c.ctx, group)
		refusals["DeadLetters"] = nil
		for _, refusals["DeadLetters"] = range a.DeadLetters(c.ctx, group) {
			break
		}
		for call, err := range refusals {
			assert.ErrorIs(t, err, rocketmq.ErrUnsupported, call)
		}
	}, proxied)
}
