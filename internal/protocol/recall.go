package protocol

import (
	"encoding/base64"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// RecallRequest cancels the timer message that a handle names. It also returns
// a queue of the broker to ask.
func RecallRequest(group, handle string) (*remoting.Command, rocketmq.Queue, error) {
	// Version, topic, broker, delivery time and message id.
	decoded, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(handle, "="))
	parts := strings.Split(string(decoded), " ")
	if err != nil || len(parts) < 5 || parts[0] != "v1" {
		return nil, rocketmq.Queue{}, Invalid("recall handle", "%.64q is not the RecallHandle of a send with DeliverAt", handle)
	}
	c := &remoting.Command{Code: ReqRecall}
	c.Fields.Add("producerGroup", group)
	c.Fields.Add("topic", parts[1])
	c.Fields.Add("recallHandle", handle)
	c.Fields.Add("bname", parts[2])
	return c, rocketmq.Queue{Topic: parts[1], Broker: parts[2]}, nil
}
