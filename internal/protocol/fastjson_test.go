package protocol_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

func TestDialectKeysBecomeStrings(t *testing.T) {
	for dialect, standard := range map[string]string{
		`{0:"a",-1:"b","2":"c"}`:            `{"0":"a","-1":"b","2":"c"}`,
		"{\r\n\t0 : {1:[{2:3},4]} ,\n5:6 }": `{"0":{"1":[{"2":3},4]},"5":6}`,
		`{{"a":"}:,{"}:{{"b":1}:2}}`:        `{"{\"a\":\"}:,{\"}":{"{\"b\":1}":2}}`,
		`{"text":"{0:\"x\\\\\",1:2}"}`:      `{"text":"{0:\"x\\\\\",1:2}"}`,
		`[{},[],{"a":{}}]`:                  `[{},[],{"a":{}}]`,
	} {
		got, err := protocol.Unmarshal[json.RawMessage]([]byte(dialect))
		require.NoError(t, err, dialect)
		assert.JSONEq(t, standard, string(got), dialect)
	}
}

func TestMalformedBodiesAreRefused(t *testing.T) {
	for _, body := range []string{``, `{`, `}`, `{0}`, `{0:}`, `{:1}`, `{"a":1,}`, `{"a`, `{"a\`, `[{1},{"a":2}]`, `{1,2:3}`, `{"a":1]`, `{} x`} {
		_, err := protocol.Unmarshal[json.RawMessage]([]byte(body))
		assert.ErrorContains(t, err, "malformed JSON", body)
	}
	_, err := protocol.Unmarshal[protocol.QueueMap[int]]([]byte(`{7:1}`))
	assert.ErrorContains(t, err, "queue key")
}

func TestJSONDepthLimit(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	_, err := protocol.Unmarshal[json.RawMessage](nested(protocol.MaxJSONDepth))
	require.NoError(t, err)
	for _, body := range [][]byte{nested(protocol.MaxJSONDepth + 1), nested(4 << 20), []byte(strings.Repeat("{", 8<<20))} {
		cost := allocated(func() { _, err = protocol.Unmarshal[json.RawMessage](body) })
		require.ErrorContains(t, err, "deeper than 64")
		assert.Less(t, cost, 2*len(body)+1<<20)
	}
}

func TestQueueMapRoundTrip(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[{}\[\]:,"\\ ]*`))
	queue := rapid.Custom(func(t *rapid.T) rocketmq.Queue {
		return rocketmq.Queue{Topic: text.Draw(t, "topic"), Broker: text.Draw(t, "broker"), ID: rapid.Int().Draw(t, "id")}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := protocol.QueueMap[string](rapid.MapOf(queue, text).Draw(t, "map"))
		got, err := protocol.Unmarshal[protocol.QueueMap[string]](want.AppendTo(nil))
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
	assert.Equal(t, `{{"topic":"orders","brokerName":"broker-a","queueId":0}:7}`, string(protocol.QueueMap[int]{framesQueue: 7}.AppendTo(nil)))
}

func FuzzUnmarshal(f *testing.F) {
	for _, name := range []string{"route", "cluster-info", "consume-stats", "push-reset-offsets", "members"} {
		f.Add(recorded(f, "5.5.1", name).Body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _ = protocol.Unmarshal[map[string]protocol.QueueMap[json.RawMessage]](body)
		_, _ = protocol.ParseMembers(body)
		got, err := protocol.Unmarshal[json.RawMessage](body)
		if json.Valid(body) && strings.Count(string(body), "[")+strings.Count(string(body), "{") <= protocol.MaxJSONDepth {
			require.NoError(t, err)
			require.Equal(t, strings.TrimSpace(string(body)), string(got), "standard JSON passes unchanged")
		}
	})
}
