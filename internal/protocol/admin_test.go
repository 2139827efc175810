package protocol_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

func TestGroupUpdateKeepsTheSettingsThatItDoesNotKnow(t *testing.T) {
	all, err := protocol.Unmarshal[protocol.GroupConfigs]([]byte(`{"subscriptionGroupTable":{"g":{
		"groupName":"g","consumeEnable":true,"retryMaxTimes":16,"retryQueueNums":3,
		"groupRetryPolicy":{"type":"EXPONENTIAL"},"attributes":{"priority.factor":"5"}}}}`))
	require.NoError(t, err)
	config := all.Groups["g"]
	config.Enabled = false
	assert.JSONEq(t, `{"groupName":"g","consumeEnable":false,"retryMaxTimes":16,"consumeMessageOrderly":false,
		"retryQueueNums":3,"groupRetryPolicy":{"type":"EXPONENTIAL"}}`, string(config.Command().Body))
}

func TestParseOffsetID(t *testing.T) {
	for _, addr := range []string{"127.0.0.1:10911", "[::1]:65535"} {
		record := rocketmq.Record{StoreHost: netip.MustParseAddrPort(addr), LogOffset: 1<<40 + 7}
		host, logOffset, ok := protocol.ParseOffsetID(record.OffsetID())
		require.True(t, ok)
		assert.Equal(t, record, rocketmq.Record{StoreHost: host, LogOffset: logOffset})
	}
	for why, id := range map[string]string{
		"empty":           "",
		"not hexadecimal": "order-1",
		"no address":      "00002A9F0000000000000001",
		"a huge port":     "7F0000010001FFFF0000000000000001",
		"a negative one":  "7F00000100002A9FFFFFFFFFFFFFFFFF",
	} {
		_, _, ok := protocol.ParseOffsetID(id)
		assert.False(t, ok, why)
	}
}

func TestNamespaceOwnsOnlyItsOwnNames(t *testing.T) {
	for name, owned := range map[string]bool{"shop%orders": true, "%DLQ%shop%billing": true, "orders": false, "shop2%orders": false} {
		assert.Equal(t, owned, protocol.Namespace("shop").Owns(name), name)
		assert.True(t, protocol.Namespace("").Owns(name), name)
	}
}
