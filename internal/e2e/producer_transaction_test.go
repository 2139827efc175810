package e2e

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/producer"
)

// verdictByTag commits the messages whose tag is "commit", and notes what it was asked.
type verdictByTag struct{ asked sync.Map }

func (v *verdictByTag) check(_ context.Context, half *rocketmq.Record) (producer.Verdict, error) {
	v.asked.Store(half.ID, *half)
	if half.Tag == "commit" {
		return producer.Commit, nil
	}
	return producer.Rollback, nil
}

func (v *verdictByTag) wasAsked(id string) bool {
	_, asked := v.asked.Load(id)
	return asked
}

// checkingProducer returns a producer of the group whose checker is a verdictByTag.
func (c *cluster) checkingProducer(group, topic string) (*producer.Producer, *verdictByTag) {
	checker := new(verdictByTag)
	return c.patientProducer(c.newClient(), producer.WithGroup(group), producer.WithChecker(checker.check, topic)), checker
}

func neverKnowing(context.Context, *rocketmq.Record) (producer.Verdict, error) {
	return producer.Undecided, nil
}

// dieInTransaction leaves a half message behind that no verdict will reach.
func (c *cluster) dieInTransaction(group, topic, tag string) (id string) {
	dying := c.newDirectClient()
	p := c.patientProducer(dying, producer.WithGroup(group), producer.WithChecker(neverKnowing, topic))
	result, err := p.SendInTransaction(c.ctx, &rocketmq.Message{Topic: topic, Tag: tag, Body: []byte("x")},
		func(context.Context, producer.Result) error {
			dying.Close()
			return nil
		})
	require.NoError(c.t, err)
	return result.ID
}

func TestTransactionOutcomes(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1)
		p, checker := c.checkingProducer(c.name("group"), topic)
		settlesTransactions(t, c, p, checker, topic)
	})
}

func settlesTransactions(t *testing.T, c *cluster, p *producer.Producer, checker *verdictByTag, topic string) {
	send := func(tag string, local func() error) (string, error) {
		msg := &rocketmq.Message{Topic: topic, Tag: tag, ShardingKey: "k", Body: compressibleText(5000)}
		result, err := p.SendInTransaction(c.ctx, msg, func(context.Context, producer.Result) error { return local() })
		return result.ID, err
	}

	noStock := errors.New("no stock")
	_, err := send("rollback", func() error { return noStock })
	require.ErrorIs(t, err, noStock)
	require.ErrorIs(t, err, producer.ErrRolledBack)
	committed, err := send("commit", func() error { return nil })
	require.NoError(t, err)
	dropped, err := send("rollback", func() error { return producer.ErrUndecided })
	require.ErrorIs(t, err, producer.ErrUndecided)
	panicked, err := send("commit", func() error { panic("boom") })
	require.ErrorIs(t, err, producer.ErrUndecided)
	require.ErrorAs(t, err, new(*rocketmq.PanicError))

	c.await("the check of the undecided message", func() bool { return checker.wasAsked(dropped) })
	stored := recordsByID(c.awaitStored(topic, committed, panicked))
	assert.Len(t, stored, 2)
	assert.Equal(t, compressibleText(5000), stored[committed].Body)
	asked, _ := checker.asked.Load(dropped)
	assert.Equal(t, topic, asked.(rocketmq.Record).Topic)
	assert.Equal(t, compressibleText(5000), asked.(rocketmq.Record).Body)
	require.NoError(t, p.Shutdown(c.ctx))
	assert.Empty(t, c.backgroundErrors())
}

func TestTransactionCommitsWithoutACheck(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1)
		p := c.patientProducer(c.newClient(), producer.WithGroup(c.name("group")), producer.WithChecker(neverKnowing, topic))
		result, err := p.SendInTransaction(c.ctx, &rocketmq.Message{Topic: topic, Body: []byte("x")},
			func(context.Context, producer.Result) error { return nil })
		require.NoError(t, err)
		assert.Equal(t, result.Queue, c.awaitStored(topic, result.ID)[0].Queue)
	})
}

func TestTransactionsOfAKeyAreStoredInCallOrder(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(1)
		p := c.patientProducer(c.newClient(), producer.WithGroup(c.name("group")), producer.WithChecker(neverKnowing, topic))
		ids := make([]string, 200)
		for i := range ids {
			result, err := p.SendInTransaction(c.ctx, &rocketmq.Message{Topic: topic, ShardingKey: "k", Body: []byte("x")},
				func(context.Context, producer.Result) error { return nil })
			require.NoError(t, err)
			ids[i] = result.ID
		}
		reader := adminConsume(c, c.newClient(), c.name("reader"), topic, nil, consumer.WithOrder(consumer.ByQueue))
		c.await("every message", func() bool { return len(reader.records()) >= len(ids) })
		var delivered []string
		for _, record := range reader.records() {
			delivered = append(delivered, record.ID)
		}
		assert.Equal(t, ids, delivered)
	})
}

func TestTransactionIsSettledByAReplacementThatSendsNothing(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		group, topic := c.name("group"), c.newTopic(1)
		id := c.dieInTransaction(group, topic, "commit")
		replacement, checker := c.checkingProducer(group, topic)
		c.awaitStored(topic, id)
		assert.True(t, checker.wasAsked(id))
		assert.Zero(t, replacement.Stats().Requests)
	})
}
