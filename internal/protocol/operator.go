package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// OperatorGroup returns the consumer group that an operator's request is for,
// or "" for any other request.
func OperatorGroup(request *remoting.Command) string {
	switch request.Code {
	case ReqPushResetOffsets, ReqConsumerStatus:
		return request.Fields.Get("group")
	case ReqRunningInfo, ReqConsumeDirectly:
		return request.Fields.Get("consumerGroup")
	}
	return ""
}

// ParsePushedReset reads the body of [ReqPushResetOffsets] for a topic. The
// table is a map, or a list if a C++ tool asked for the reset.
func ParsePushedReset(topic string, body []byte) (map[rocketmq.Queue]int64, error) {
	outer, err := Unmarshal[struct {
		Table json.RawMessage `json:"offsetTable"`
	}](body)
	if err != nil {
		return nil, err
	}
	var entries []resetEntry
	switch {
	case bytes.HasPrefix(outer.Table, []byte("[")):
		err = json.Unmarshal(outer.Table, &entries)
	case bytes.HasPrefix(outer.Table, []byte("{")):
		entries, err = parseResetMap(outer.Table)
	default:
		err = errors.New("there is no offsetTable")
	}
	if err != nil {
		return nil, err
	}
	offsets := make(map[rocketmq.Queue]int64, len(entries))
	for _, e := range entries {
		if e.Topic != topic || e.Broker == "" || e.ID == nil || *e.ID < 0 || e.Offset == nil || *e.Offset < 0 {
			return nil, fmt.Errorf("%s is not a queue of %s with an offset", mustJSON(e), topic)
		}
		offsets[rocketmq.Queue{Topic: topic, Broker: e.Broker, ID: *e.ID}] = *e.Offset
	}
	return offsets, nil
}

// resetEntry has pointers so that a missing number is not taken for 0.
type resetEntry struct {
	Topic  string `json:"topic"`
	Broker string `json:"brokerName"`
	ID     *int   `json:"queueId"`
	Offset *int64 `json:"offset"`
}

func parseResetMap(data []byte) (entries []resetEntry, err error) {
	var table map[string]*int64
	if err := json.Unmarshal(data, &table); err != nil {
		return nil, err
	}
	for key, offset := range table {
		entry := resetEntry{Offset: offset}
		if err := json.Unmarshal([]byte(key), &entry); err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// ConsumerStatusAnswer answers [ReqConsumerStatus] with a member's offsets.
func ConsumerStatusAnswer(offsets QueueMap[int64]) *remoting.Command {
	return &remoting.Command{Body: append(offsets.AppendTo([]byte(`{"messageQueueTable":`)), '}')}
}

// RunningInfo is a member's description of itself, for [ReqRunningInfo].
type RunningInfo struct {
	Properties    RunningProperties          `json:"properties"`
	Subscriptions []Subscription             `json:"subscriptionSet"`
	Rates         map[string]ConsumeStatus   `json:"statusTable"`
	Stacks        string                     `json:"jstack,omitempty"`
	Queues        QueueMap[ProcessQueueInfo] `json:"-"`
}

// RunningProperties are the settings that RocketMQ's tools look for. Java reads them all as text.
type RunningProperties struct {
	NameServers string `json:"PROP_NAMESERVER_ADDR"`
	Concurrency int    `json:"PROP_THREADPOOL_CORE_SIZE,string"`
	Ordered     bool   `json:"PROP_CONSUMEORDERLY,string"`
	Type        string `json:"PROP_CONSUME_TYPE"`
	Version     string `json:"PROP_CLIENT_VERSION"`
	StartedAt   int64  `json:"PROP_CONSUMER_START_TIMESTAMP,string"`
	Group       string `json:"consumerGroup"`
	Model       string `json:"messageModel"`
	MaxRetries  int    `json:"maxReconsumeTimes,string"`
}

// RunningOrder is what the admin reads of any client's [RunningInfo].
type RunningOrder struct {
	Properties struct {
		Ordered bool `json:"PROP_CONSUMEORDERLY,string"`
	} `json:"properties"`
}

// RunningInfoRequest has a broker ask a member for its [RunningInfo].
func RunningInfoRequest(group, clientID string) *remoting.Command {
	c := GroupRequest(ReqRunningInfo, group)
	c.Fields.Add("clientId", clientID)
	return c
}

// VersionName is [remoting.Version] as Java spells it.
const VersionName = "V5_3_3"

// ProcessQueueInfo describes one queue of a member. Times are in epoch milliseconds.
type ProcessQueueInfo struct {
	Offset     int64 `json:"commitOffset"`
	MinOffset  int64 `json:"cachedMsgMinOffset"`
	MaxOffset  int64 `json:"cachedMsgMaxOffset"`
	Messages   int   `json:"cachedMsgCount"`
	MiB        int   `json:"cachedMsgSizeInMiB"`
	Locked     bool  `json:"locked"`
	LockedAt   int64 `json:"lastLockTimestamp"`
	Dropped    bool  `json:"droped"`
	PulledAt   int64 `json:"lastPullTimestamp"`
	ConsumedAt int64 `json:"lastConsumeTimestamp"`
}

// ConsumeStatus is a member's throughput in one topic, per second.
type ConsumeStatus struct {
	Pulled   float64 `json:"pullTPS"`
	Acked    float64 `json:"consumeOKTPS"`
	Failed   float64 `json:"consumeFailedTPS"`
	Failures int64   `json:"consumeFailedMsgs"`
}

// Answer returns the answer to the request.
func (r RunningInfo) Answer() *remoting.Command {
	body := append(bytes.TrimSuffix(mustJSON(r), []byte("}")), `,"mqTable":`...)
	return &remoting.Command{Body: append(r.Queues.AppendTo(body), '}')}
}

// The outcomes of [ReqConsumeDirectly].
const (
	DirectSuccess = "CR_SUCCESS"
	DirectLater   = "CR_LATER"
	DirectPanic   = "CR_THROW_EXCEPTION"
)

// DirectResult is what came of [ReqConsumeDirectly].
type DirectResult struct {
	Ordered    bool   `json:"order"`
	AutoCommit bool   `json:"autoCommit"`
	Outcome    string `json:"consumeResult"`
	Remark     string `json:"remark,omitempty"`
	Millis     int64  `json:"spentTimeMills"`
}

// Answer returns the answer to the request.
func (r DirectResult) Answer() *remoting.Command { return &remoting.Command{Body: mustJSON(r)} }
