package rocketmq

import (
	"cmp"
	"fmt"
)

// Queue names one partition of a topic on one broker.
type Queue struct {
	Topic  string
	Broker string
	ID     int
}

// String returns topic@broker#id.
func (q Queue) String() string {
	return fmt.Sprintf("%s@%s#%d", q.Topic, q.Broker, q.ID)
}

// Compare orders queues by topic, broker and id, as all members of a group do.
func (q Queue) Compare(other Queue) int {
	return cmp.Or(cmp.Compare(q.Topic, other.Topic), cmp.Compare(q.Broker, other.Broker), cmp.Compare(q.ID, other.ID))
}
