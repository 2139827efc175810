package consumer

import (
	"slices"

	"github.com/rocketmq/rocketmq"
)

// Allocation returns the queues of one topic that the member self reads. Every
// member runs it alone, on the same sorted lists, so it must give each queue to
// exactly one of them. members holds client ids, self among them. The lists
// must not be changed, and topics have their namespace, as Java sees them.
type Allocation func(self string, members []string, queues []rocketmq.Queue) []rocketmq.Queue

// Average gives each member a run of neighbouring queues, as Java's default does.
func Average() Allocation {
	return func(self string, members []string, queues []rocketmq.Queue) []rocketmq.Queue {
		index := slices.Index(members, self)
		if index < 0 {
			return nil
		}
		each, extra := len(queues)/len(members), len(queues)%len(members)
		start := func(index int) int { return index*each + min(index, extra) }
		return queues[start(index):start(index+1)]
	}
}
