package protocol_test

import (
	"math"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

func TestJavaHash(t *testing.T) {
	for text, want := range map[string]int32{
		"": 0, "hello": 99162322, "polygenelubricants": math.MinInt32, "订单": 0x8BA2*31 + 0x5355, "🚀": 0xD83D*31 + 0xDE80,
	} {
		assert.Equal(t, want, protocol.JavaHash(text), text)
	}
	rapid.Check(t, func(t *rapid.T) {
		text, want := rapid.String().Draw(t, "text"), int32(0)
		for _, unit := range utf16.Encode([]rune(text)) {
			want = 31*want + int32(unit)
		}
		require.Equal(t, want, protocol.JavaHash(text))
	})
}

func TestMembersSortAsInJava(t *testing.T) {
	members, err := protocol.ParseMembers([]byte(`{"consumerIdList":["Ａ","b","🚀","B","b"]}`))
	require.NoError(t, err)
	assert.Equal(t, []string{"B", "b", "b", "🚀", "Ａ"}, members)
}

func TestNameChecks(t *testing.T) {
	require.NoError(t, protocol.CheckTopic("%RETRY%a|b_C-9"))
	require.NoError(t, protocol.CheckTopic(strings.Repeat("t", 127)))
	require.NoError(t, protocol.CheckGroup(strings.Repeat("g", 120)))
	require.ErrorContains(t, protocol.CheckGroup(strings.Repeat("g", 121)), "limit is 120")
	for name, reason := range map[string]string{
		"": "empty", strings.Repeat("t", 128): "limit is 127", "a.b": "'.'", "orders\n": `'\n'`, " a": "' '", "订单": "'订'",
	} {
		err := protocol.CheckTopic(name)
		require.ErrorIs(t, err, rocketmq.ErrInvalid, name)
		assert.ErrorContains(t, err, reason)
	}
}

func TestNamespace(t *testing.T) {
	const ns = protocol.Namespace("ns")
	for name, wrapped := range map[string]string{
		"orders": "ns%orders", "nsx%orders": "ns%nsx%orders", "": "", "%RETRY%billing": "%RETRY%ns%billing", "%DLQ%billing": "%DLQ%ns%billing",
		"TBW102": "TBW102", "RMQ_SYS_TRACE_TOPIC": "RMQ_SYS_TRACE_TOPIC", "rmq_sys_x": "rmq_sys_x", "CID_RMQ_SYS_x": "CID_RMQ_SYS_x",
	} {
		assert.Equal(t, wrapped, ns.Wrap(name))
		assert.Equal(t, wrapped, ns.Wrap(wrapped), "wrapping twice")
		assert.Equal(t, name, ns.Strip(wrapped))
		assert.Equal(t, wrapped, protocol.Namespace("").Strip(protocol.Namespace("").Wrap(wrapped)))
	}
	require.NoError(t, ns.Check())
	for _, bad := range []protocol.Namespace{"", "a%b", "a b"} {
		assert.ErrorIs(t, bad.Check(), rocketmq.ErrInvalid)
	}
}

func TestPropertiesRoundTrip(t *testing.T) {
	text := rapid.StringMatching(`[^\x01\x02]+`)
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(text, text).Draw(t, "properties")
		stored := protocol.AppendProperty(nil, "empty", "")
		for name, value := range want {
			stored = protocol.AppendProperty(stored, name, value)
		}
		require.Equal(t, want, rocketmq.Properties(stored).Map())
	})
}
