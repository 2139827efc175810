package rocketmq_test

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
)

func TestProperties(t *testing.T) {
	r := rocketmq.Record{Properties: "a\x011\x02\x02no value\x02\x01no name\x02empty\x01\x02KEYS\x01 k1  键\u3000x \x02a\x012\x02__SHARDINGKEY\x01x\x01y"}
	assert.Equal(t, map[string]string{"a": "2", "KEYS": " k1  键\u3000x ", "__SHARDINGKEY": "x\x01y"}, r.Properties.Map())
	assert.Equal(t, "2", r.Property("a"), "the last value counts")
	assert.Empty(t, r.Property("absent"))
	assert.Equal(t, []string{"k1", "键\u3000x"}, r.Keys())
	assert.Equal(t, "x\x01y", r.ShardingKey())
}

func FuzzProperties(f *testing.F) {
	f.Add("a\x011\x02b\x012\x02a\x013")
	f.Fuzz(func(t *testing.T, stored string) {
		properties := rocketmq.Properties(stored)
		for name, value := range properties.Map() {
			require.NotEmpty(t, name)
			require.NotEmpty(t, value)
			require.Equal(t, value, properties.Get(name))
		}
	})
}

func TestOffsetID(t *testing.T) {
	for host, want := range map[string]string{
		"127.0.0.1:10911": "7F00000100002A9F0000000000001000",
		"[::1]:10911":     "0000000000000000000000000000000100002A9F0000000000001000",
	} {
		r := rocketmq.Record{StoreHost: netip.MustParseAddrPort(host), LogOffset: 4096}
		assert.Equal(t, want, r.OffsetID())
	}
}

func TestQueueOrder(t *testing.T) {
	queues := []rocketmq.Queue{{Topic: "u", Broker: "a"}, {Topic: "t", Broker: "b"}, {Topic: "t", Broker: "a", ID: 10}, {Topic: "t", Broker: "a", ID: 9}}
	slices.SortFunc(queues, rocketmq.Queue.Compare)
	assert.Equal(t, "[t@a#9 t@a#10 t@b#0 u@a#0]", fmt.Sprint(queues))
}

func TestErrorsMatchTheirMeaning(t *testing.T) {
	for err, want := range map[error]error{
		&rocketmq.InvalidError{What: "topic"}:                                                rocketmq.ErrInvalid,
		&rocketmq.BrokerError{Code: 17}:                                                      rocketmq.ErrTopicNotFound,
		&rocketmq.BrokerError{Code: 3}:                                                       rocketmq.ErrUnsupported,
		&rocketmq.BrokerError{Code: 16}:                                                      rocketmq.ErrAccessDenied,
		&rocketmq.BrokerError{Code: 1, Remark: "common.AclException: x"}:                     rocketmq.ErrAccessDenied,
		&rocketmq.BrokerError{Code: 1, Remark: "check signature failed."}:                    rocketmq.ErrAccessDenied,
		&rocketmq.BrokerError{Code: 1, Remark: "User:a is not found."}:                       rocketmq.ErrAccessDenied,
		&rocketmq.BrokerError{Code: 1, Remark: "User:a has no permission to access Topic:t"}: rocketmq.ErrAccessDenied,
		&rocketmq.BrokerError{Code: 1, Remark: "the topic is not found"}:                     nil,
		&rocketmq.BrokerError{Code: 1, Remark: "NullPointerException"}:                       nil,
	} {
		for _, target := range []error{rocketmq.ErrInvalid, rocketmq.ErrTopicNotFound, rocketmq.ErrUnsupported, rocketmq.ErrAccessDenied} {
			assert.Equal(t, errors.Is(want, target), errors.Is(fmt.Errorf("wrapped: %w", err), target), "%v is %v", err, target)
		}
	}
}
