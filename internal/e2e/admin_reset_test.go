package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
)

// adminFillAround stores 3 messages in each queue, then after a gap 2 more, and
// returns a time in the gap that is nearer to the earlier ones.
func adminFillAround(c *cluster, topic string) time.Time {
	adminFill(c, topic, 3)
	between := time.Now().Add(2 * time.Millisecond)
	c.await("the gap to pass", func() bool { return time.Since(between) > 300*time.Millisecond })
	adminFill(c, topic, 2)
	return between
}

func TestAdminResetsAStoppedGroup(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(2), adminNewGroup(c)
		between, queues := adminFillAround(c, topic), c.queues(topic)
		_, err := c.admin.ResetOffsets(c.ctx, adminNewGroup(c), topic, admin.ToOffsets(map[rocketmq.Queue]int64{queues[0]: 1}))
		require.NoError(t, err, "a group that has no offset in the other queues")
		for _, step := range []struct {
			to     admin.Position
			offset int64
		}{
			{admin.ToEnd(), 5},
			{admin.ToFirst(), 0},
			{admin.ToTime(time.Now().Add(time.Hour)), 5},
			{admin.ToTime(time.Time{}), 0},
			{admin.ToTime(between), 3},
		} {
			moved, err := c.admin.ResetOffsets(c.ctx, group, topic, step.to)
			require.NoError(t, err)
			assert.Equal(t, adminEverywhere(c, topic, step.offset), moved)
			assert.Equal(t, moved, c.committed(group, topic))
		}

		one := map[rocketmq.Queue]int64{queues[3]: 4}
		moved, err := c.admin.ResetOffsets(c.ctx, group, topic, admin.ToOffsets(one))
		require.NoError(t, err)
		assert.Equal(t, one, moved)
		for _, wrong := range []map[rocketmq.Queue]int64{
			{queues[0]: 1, queues[3]: 6},
			{queues[0]: 1, {Topic: topic, Broker: "broker-a", ID: 2}: 0},
		} {
			_, err = c.admin.ResetOffsets(c.ctx, group, topic, admin.ToOffsets(wrong))
			require.ErrorIs(t, err, rocketmq.ErrInvalid)
		}
		_, err = c.admin.ResetOffsets(c.ctx, c.name("unknown"), topic, admin.ToFirst())
		require.ErrorIs(t, err, admin.ErrGroupNotFound)

		reader := adminConsume(c, c.newClient(), group, topic, nil)
		c.awaitDrained(group, topic)
		assert.Equal(t, map[rocketmq.Queue][]int64{queues[0]: {3, 4}, queues[1]: {3, 4}, queues[2]: {3, 4}, queues[3]: {4}}, reader.offsets(0))
	})
}

func TestAdminResetsALiveGroupExactly(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1), c.name("group")
		between, queues := adminFillAround(c, topic), c.queues(topic)
		reader := adminConsume(c, c.newClient(), group, topic, nil)
		rereads := func(to admin.Position, want map[rocketmq.Queue][]int64) {
			t.Helper()
			c.awaitDrained(group, topic)
			before := len(reader.records())
			_, err := c.admin.ResetOffsets(c.ctx, group, topic, to)
			require.NoError(t, err)
			if c.is5() {
				adminFill(c, topic, 1) // ends the long polls, whose answers carry the news
				for q, end := range c.maxOffsets(topic) {
					want[q] = append(want[q], end-1)
				}
			}
			c.eventually(func(t *assert.CollectT) { assert.Equal(t, want, reader.offsets(before)) })
		}
		rereads(admin.ToTime(between), map[rocketmq.Queue][]int64{queues[0]: {3, 4}, queues[1]: {3, 4}})
		rest := []int64{2, 3, 4}
		if c.is5() {
			rest = append(rest, 5)
		}
		rereads(admin.ToOffsets(map[rocketmq.Queue]int64{queues[1]: 2}), map[rocketmq.Queue][]int64{queues[1]: rest})
	})
}
