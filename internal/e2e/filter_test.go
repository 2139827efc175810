package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/consumer"
)

// Each case is a group of its own on one topic, so none takes a message from another.
func TestFiltersSelectExactlyTheirMessages(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		long := strings.Repeat("long", 4<<10)
		tags := []string{"paid", "PAID", "sent", "on hold", "*", "a|b", long, ""}
		all := numberTexts(0, len(tags))
		cases := []*struct {
			filter consumer.Filter
			want   []string
			group  string
			seen   deliveryLog
		}{
			{filter: consumer.All(), want: all},
			{filter: consumer.Tags("*"), want: all},
			{filter: consumer.Tags("paid"), want: []string{"0"}},
			{filter: consumer.Tags("unused")},
			{filter: consumer.Tags("unused||PAID"), want: []string{"1"}},
			{filter: consumer.Tags("  sent ||  on hold "), want: []string{"2", "3"}},
			{filter: consumer.Tags("a|b", long), want: []string{"5", "6"}},
			{filter: consumer.SQL("TRUE"), want: all},
			{filter: consumer.SQL("weight > 5"), want: []string{"6", "7"}},
			{filter: consumer.SQL("height > 5")},
		}
		topic := c.newTopic(1)
		c.sendNumbers(topic, 0, len(tags), func(n int, m *rocketmq.Message) {
			m.Tag, m.Properties = tags[n], map[string]string{"weight": strconv.Itoa(n)}
		})
		for _, tc := range cases {
			tc.group = c.name("group")
			c.runHandler(tc.group, topic, tc.filter, tc.seen.handle)
		}
		for index, tc := range cases {
			c.awaitDrained(tc.group, topic)
			assert.ElementsMatch(t, tc.want, tc.seen.bodies(), "case %d", index)
		}
	})
}
