package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"
	"golang.org/x/sync/errgroup"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/realcluster"
	"github.com/rocketmq/rocketmq/remoting"
)

func TestAdminLooksUpMessages(t *testing.T) { forEachCluster(t, adminLooksUpMessages) }

func adminLooksUpMessages(t *testing.T, c *cluster) {
	a, topic := c.admin, c.newTopic(1)
	queues := c.queues(topic)
	// "Aa" and "BB" have the same hash in Java, and so in the broker's index.
	adminStore(c, queues[1], rocketmq.Message{Keys: []string{"BB"}, Body: []byte("other")})
	first := adminStore(c, queues[0], rocketmq.Message{Keys: []string{"Aa", "Aa"}, Body: []byte("first")})
	second := adminStore(c, queues[1], rocketmq.Message{Tag: "paid", Keys: []string{"Aa", "订单"}, Body: []byte("second")})

	c.eventually(func(t *assert.CollectT) {
		for key, want := range map[string][]string{"Aa": {first, second}, " 订单 ": {second}, "none": nil} {
			records, err := a.MessagesByKey(c.ctx, topic, key)
			require.NoError(t, err)
			assert.ElementsMatch(t, want, adminIDs(records), key)
		}
	})
	record, err := a.MessageAt(c.ctx, queues[1], 1)
	require.NoError(t, err)
	assert.Equal(t, []string{second, topic, "paid", "second"}, []string{record.ID, record.Topic, record.Tag, string(record.Body)})
	for _, id := range []string{second, record.OffsetID(), strings.ToLower(record.OffsetID()) + "\n"} {
		found, err := a.MessageByID(c.ctx, topic, id)
		require.NoError(t, err)
		assert.Equal(t, record, found)
	}

	_, err = a.MessageAt(c.ctx, queues[1], 2)
	require.ErrorIs(t, err, admin.ErrMessageNotFound)
	_, err = a.MessageByID(c.ctx, c.newTopic(1), record.OffsetID())
	require.ErrorIs(t, err, admin.ErrMessageNotFound, "it belongs to another topic")
	record.LogOffset = 1 << 50
	for _, id := range []string{"unknown", record.OffsetID()} {
		_, err = a.MessageByID(c.ctx, topic, id)
		require.ErrorIs(t, err, admin.ErrMessageNotFound)
	}

	for range protocol.MaxKeyMatches + 1 {
		adminStore(c, queues[0], rocketmq.Message{Keys: []string{"popular"}, Body: []byte("x")})
	}
	c.eventually(func(t *assert.CollectT) {
		records, err := a.MessagesByKey(c.ctx, topic, "popular")
		require.ErrorIs(t, err, admin.ErrTruncated)
		assert.Len(t, records, protocol.MaxKeyMatches)
	})
}

func adminIDs(records []rocketmq.Record) (ids []string) {
	for _, record := range records {
		ids = append(ids, record.ID)
	}
	return ids
}

// adminAwaitDeadLetters waits until the group has n dead letters that are not redriven.
func adminAwaitDeadLetters(c *cluster, a *admin.Admin, group string, n int) (letters []rocketmq.Record) {
	c.t.Helper()
	c.await(fmt.Sprintf("%d dead letters", n), func() bool {
		letters = nil
		for record, err := range a.DeadLetters(c.ctx, group) {
			require.NoError(c.t, err)
			letters = append(letters, record)
		}
		return len(letters) == n
	})
	return letters
}

func TestAdminRedrivesDeadLetters(t *testing.T) { forEachCluster(t, adminRedrivesDeadLetters) }

// adminRedrivesDeadLetters runs in a namespace, which must never show.
func adminRedrivesDeadLetters(t *testing.T, c *cluster) {
	const topic, group, count = "orders", "billing", 70 // more than a page on each broker
	namespace := c.name("ns")
	cl := c.newClient(client.WithNamespace(namespace))
	a := admin.New(cl)
	require.NoError(t, a.CreateTopic(c.ctx, topic, admin.WithQueues(1)))
	var ids []string
	for i, queues := 0, c.queues(namespace+"%"+topic); i < count; i++ {
		ids = append(ids, adminStore(c, queues[i%2], rocketmq.Message{
			Tag: "paid", Keys: []string{"k1", "k2"}, Flag: 7, Properties: map[string]string{"城市": "杭州"}, Body: []byte("body"),
		}))
	}
	var mended atomic.Bool
	reader := adminConsume(c, cl, group, topic, func(*consumer.Delivery) error {
		if mended.Load() {
			return nil
		}
		return errors.New("the database is down")
	}, consumer.WithMaxRetries(1))
	bystander := adminConsume(c, cl, "audit", topic, nil)

	letters := adminAwaitDeadLetters(c, a, group, count)
	assert.ElementsMatch(t, ids, adminIDs(letters))
	assert.Equal(t, topic, letters[0].Topic)
	assert.Equal(t, rocketmq.Queue{Topic: "%DLQ%" + group, Broker: "broker-a"}, letters[0].Queue)
	// Older brokers create the topic like this.
	c.eventually(func(t *assert.CollectT) {
		assert.NoError(t, a.UpdateTopic(c.ctx, "%DLQ%"+group, admin.WithPermission(admin.WriteOnly), admin.OnBrokers("broker-a")))
	})

	mended.Store(true)
	before := len(reader.records())
	var moved atomic.Int64
	var operators errgroup.Group
	for range 3 {
		operators.Go(func() error {
			n, err := a.Redrive(c.ctx, group)
			moved.Add(int64(n))
			return err
		})
	}
	require.NoError(t, operators.Wait())
	assert.EqualValues(t, count, moved.Load(), "three calls at once move each message once")
	adminAwaitDeadLetters(c, a, group, 0)

	c.await("the redriven messages", func() bool { return len(reader.records()) >= before+count })
	c.awaitDrained(namespace+"%"+group, "%RETRY%"+namespace+"%"+group)
	again := reader.records()[before:]
	assert.ElementsMatch(t, ids, adminIDs(again))
	for _, r := range again {
		require.Equal(t, []any{topic, "paid", []string{"k1", "k2"}, int32(7), "杭州", "body", 0},
			[]any{r.Topic, r.Tag, r.Keys(), r.Flag, r.Property("城市"), string(r.Body), r.Retries})
	}
	c.awaitDrained(namespace+"%audit", namespace+"%"+topic)
	assert.Len(t, bystander.records(), count)

	topics, err := a.ListTopics(c.ctx)
	require.NoError(t, err)
	require.Len(t, topics, 1)
	groups, err := a.ListGroups(c.ctx)
	require.NoError(t, err)
	require.Len(t, groups, 2)
	assert.Equal(t, []string{topic, "audit", group}, []string{topics[0].Name, groups[0].Name, groups[1].Name})
	lags, err := a.Lag(c.ctx, group)
	require.NoError(t, err)
	require.Len(t, lags, 4)
	assert.Equal(t, []string{"%RETRY%" + group, topic}, []string{lags[0].Queue.Topic, lags[3].Queue.Topic})
}

func TestAdminRedrivesToARunningOrderedGroup(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1, admin.OnBrokers("broker-a")), c.name("group")
		var want []string
		for range 3 {
			want = append(want, fmt.Sprintln(adminStore(c, c.queues(topic)[0], rocketmq.Message{Body: []byte("body")}), topic, 0))
		}
		var mended atomic.Bool
		reader := adminConsume(c, c.newClient(), group, topic, func(*consumer.Delivery) error {
			if mended.Load() {
				return nil
			}
			return errors.New("unreadable")
		}, consumer.WithOrder(consumer.ByQueue), consumer.WithMaxRetries(0))
		adminAwaitDeadLetters(c, c.admin, group, len(want))
		c.awaitDrained(group, topic)
		mended.Store(true)

		n, err := c.admin.Redrive(c.ctx, group)
		require.NoError(t, err)
		assert.Equal(t, len(want), n)
		c.await("the redriven messages", func() bool { return len(reader.records()) >= 2*len(want) })
		var redriven []string
		for _, record := range reader.records()[len(want):] {
			redriven = append(redriven, fmt.Sprintln(record.ID, record.Topic, record.Retries))
		}
		assert.Equal(t, want, redriven)
		adminAwaitDeadLetters(c, c.admin, group, 0)
	})
}

func TestAdminRedrivesToARunningOrderlyJavaGroup(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1, admin.OnBrokers("broker-a")), c.name("group")
		adminStore(c, c.queues(topic)[0], rocketmq.Message{Body: []byte("poison")})
		failing := adminConsume(c, c.newClient(), group, topic, func(*consumer.Delivery) error {
			return consumer.DeadLetter(errors.New("unreadable"))
		})
		adminAwaitDeadLetters(c, c.admin, group, 1)
		require.NoError(t, failing.Shutdown(c.ctx))

		java, err := c.peer().Consume(c.ctx, realcluster.ConsumerConfig{Group: group, Topic: topic, Orderly: true})
		require.NoError(t, err)
		defer func() { assert.NoError(t, java.Stop(context.WithoutCancel(c.ctx))) }()
		adminStore(c, c.queues(topic)[0], rocketmq.Message{Body: []byte("read under the lock")})
		_, err = java.Wait(c.ctx, 1)
		require.NoError(t, err)

		_, err = c.admin.Redrive(c.ctx, group)
		require.NoError(t, err)
		received, err := java.Wait(c.ctx, 2)
		require.NoError(t, err)
		assert.Equal(t, "poison", string(received[1].Body))
	}, onlyReal, only5)
}

func TestAdminRedriveLosesNothingToACrashedMembersLocks(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1, admin.OnBrokers("broker-a")), c.name("group")
		id := adminStore(c, c.queues(topic)[0], rocketmq.Message{Body: []byte("body")})
		crashing := c.newClient()
		adminConsume(c, crashing, group, topic, func(*consumer.Delivery) error {
			return consumer.DeadLetter(errors.New("unreadable"))
		}, consumer.WithOrder(consumer.ByQueue))
		adminAwaitDeadLetters(c, c.admin, group, 1)
		crashing.Close()

		n, err := c.admin.Redrive(c.ctx, group)
		require.ErrorIs(t, err, admin.ErrGroupActive)
		assert.Zero(t, n)
		assert.Equal(t, id, adminAwaitDeadLetters(c, c.admin, group, 1)[0].ID)
	}, only5)
}

func TestAdminRedrivesToAPopGroupAndDeletesIt(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1, onRestlessBroker), c.name("group")
		id := adminStore(c, c.queues(topic)[0], rocketmq.Message{Body: []byte("body")})
		pc, err := consumer.NewPop(c.newClient(), group, consumer.WithStart(consumer.FromFirst), consumer.WithMaxRetries(1))
		require.NoError(t, err)
		var mended atomic.Bool
		var handled atomic.String
		require.NoError(t, pc.Subscribe(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
			if !mended.Load() {
				return consumer.RetryAfter(time.Second, errors.New("the database is down"))
			}
			handled.Store(fmt.Sprintln(d.ID, d.Topic, d.Retries))
			return nil
		}))
		require.NoError(t, pc.Start(c.ctx))
		assert.Equal(t, topic, adminAwaitDeadLetters(c, c.admin, group, 1)[0].Topic)

		mended.Store(true)
		_, err = c.admin.Redrive(c.ctx, group)
		require.NoError(t, err)
		c.eventually(func(t *assert.CollectT) { assert.Equal(t, fmt.Sprintln(id, topic, 0), handled.Load()) })

		require.NoError(t, pc.Shutdown(c.ctx))
		groupsTopics := func() (names []string) {
			answer, err := c.inst.CallMaster(c.ctx, c.queues(topic)[0], &remoting.Command{Code: protocol.ReqAllTopicConfigs})
			require.NoError(t, err)
			all, err := protocol.Unmarshal[protocol.TopicConfigs](answer.Body)
			require.NoError(t, err)
			return slices.DeleteFunc(slices.Collect(maps.Keys(all.Topics)), func(name string) bool { return !strings.Contains(name, group) })
		}
		assert.Len(t, groupsTopics(), 3, "retries, POP retries and dead letters")
		require.NoError(t, c.admin.DeleteGroup(c.ctx, group))
		assert.Empty(t, groupsTopics())
	}, only5)
}
