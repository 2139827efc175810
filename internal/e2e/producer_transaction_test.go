package e2e

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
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

// halfProperties puts checks off until a proxy, which calls on the brokers every
// 20 s, can relay them. A test cluster would use up its 15 checks before that.
func (c *cluster) halfProperties() map[string]string {
	if !c.needs.Proxy {
		return nil
	}
	return map[string]string{"CHECK_IMMUNITY_TIME_IN_SECONDS": "22"}
}

func TestTransactionOutcomes(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) { settlesTransactions(t, c, c.newTopic(1)) })
}

func settlesTransactions(t *testing.T, c *cluster, topic string) {
	checker := new(verdictByTag)
	p := c.patientProducer(c.newClient(), producer.WithGroup(c.name("group")), producer.WithChecker(checker.check, topic))
	send := func(tag string, local func() error) (string, error) {
		msg := &rocketmq.Message{Topic: topic, Tag: tag, Properties: c.halfProperties(), ShardingKey: "k", Body: compressibleText(5000)}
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
		neverKnows := func(context.Context, *rocketmq.Record) (producer.Verdict, error) { return producer.Undecided, nil }
		p := c.patientProducer(c.newClient(), producer.WithGroup(c.name("group")), producer.WithChecker(neverKnows, topic))
		result, err := p.SendInTransaction(c.ctx, &rocketmq.Message{Topic: topic, Body: []byte("x")},
			func(context.Context, producer.Result) error { return nil })
		require.NoError(t, err)
		assert.Equal(t, result.Queue, c.awaitStored(topic, result.ID)[0].Queue)
	})
}

func TestTransactionIsSettledByAReplacementThatSendsNothing(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) { replacementSettles(c, c.newTopic(1)) })
}

func replacementSettles(c *cluster, topic string) {
	group, checker, dying := producer.WithGroup(c.name("group")), new(verdictByTag), c.newClient()
	p := c.patientProducer(dying, group, producer.WithChecker(checker.check, topic))
	result, err := p.SendInTransaction(c.ctx, &rocketmq.Message{Topic: topic, Tag: "commit", Properties: c.halfProperties(), Body: []byte("x")},
		func(context.Context, producer.Result) error {
			dying.Close()
			return nil
		})
	require.NoError(c.t, err)

	replacement := c.patientProducer(c.newClient(), group, producer.WithChecker(checker.check, topic))
	c.awaitStored(topic, result.ID)
	assert.True(c.t, checker.wasAsked(result.ID))
	assert.Zero(c.t, replacement.Stats().Requests)
}
