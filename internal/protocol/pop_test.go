package protocol_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/wiretest"
	"github.com/rocketmq/rocketmq/remoting"
)

var samplePop = protocol.Pop{Group: "g", Queue: rocketmq.Queue{Topic: "t", Broker: "b"}}

func popAnswer(starts string, records ...[]byte) *remoting.Command {
	answer := new(remoting.Command)
	answer.Fields.AddInt("popTime", 1000)
	answer.Fields.AddInt("invisibleTime", 30)
	answer.Fields.AddInt("reviveQid", 2)
	answer.Fields.Add("startOffsetInfo", starts)
	for _, record := range records {
		answer.Body = append(answer.Body, record...)
	}
	return answer
}

func poppedRecord(topic string, offset int64, properties rocketmq.Properties) []byte {
	return wiretest.AppendRecord(nil, rocketmq.Record{Queue: rocketmq.Queue{Topic: topic}, Offset: offset, Properties: properties, Body: []byte("x")}, 0)
}

func handlesOf(popped []protocol.Popped) (handles []protocol.PopHandle) {
	for _, from := range popped {
		for _, s := range from.Messages {
			from.Handle.Offset = s.Offset
			handles = append(handles, from.Handle)
		}
	}
	return handles
}

func TestPopTellsARetryFromAMessageAtTheSameOffset(t *testing.T) {
	for mark, retryTopic := range map[string]string{"1": "%RETRY%g_t", "2": "%RETRY%g+t"} {
		for _, retry := range [][]byte{poppedRecord("t", 5, "POP_CK\x01any"), poppedRecord(retryTopic, 5, "")} {
			popped, _, err := samplePop.Parse(popAnswer("0 0 4;"+mark+" 0 5", poppedRecord("t", 5, ""), retry), "")
			require.NoError(t, err)
			handles := handlesOf(popped)
			require.Len(t, handles, 2)
			assert.Equal(t, "4 1000 30 2 0 b 0 5", handles[0].Ack().Fields.Get("extraInfo"))
			assert.Equal(t, "t", handles[0].Ack().Fields.Get("topic"))
			assert.Equal(t, "5 1000 30 2 "+mark+" b 0 5", handles[1].Ack().Fields.Get("extraInfo"))
			assert.Equal(t, retryTopic, handles[1].Change(time.Second, true).Fields.Get("topic"))
		}
	}
}

func TestPopRefusesAnswersThatItCannotAcknowledge(t *testing.T) {
	for _, starts := range []string{"", "0 0", "0 x 1", "7 0 0", "0 1 0", "0 0 6"} {
		popped, _, err := samplePop.Parse(popAnswer(starts, poppedRecord("t", 5, "")), "")
		require.Error(t, err, starts)
		assert.Empty(t, handlesOf(popped), starts)
	}
	batch := wiretest.AppendRecord(nil, sampleRecord(0, innerEntry(1, "body", "")), innerBatch)
	_, _, err := samplePop.Parse(popAnswer("0 0 0", batch), "")
	require.ErrorIs(t, err, rocketmq.ErrUnsupported)
}

func TestBatchAckSharesAnEntryPerPop(t *testing.T) {
	first := protocol.PopHandle{Group: "g", Queue: samplePop.Queue, Mark: "0", Start: 10, Offset: 10, PopTime: 1, Invisible: 2, ReviveQueue: 3}
	ninth := first
	ninth.Offset = 19
	renewed, err := ninth.Changed(popAnswer(""))
	require.NoError(t, err)
	assert.JSONEq(t, `{"brokerName":"b","acks":[
		{"c":"g","t":"t","r":"0","so":10,"q":0,"rq":3,"pt":1,"it":2,"b":"AQI="},
		{"c":"g","t":"t","r":"0","so":19,"q":0,"rq":2,"pt":1000,"it":30,"b":"AQ=="}]}`,
		string(protocol.BatchAck("b", []protocol.PopHandle{first, renewed, ninth}).Body))
	ninth.Offset = 1 << 40
	assert.False(t, ninth.FitsBatch())
}

func FuzzPopHandles(f *testing.F) {
	f.Add("0 0 4;1 0 5", append(poppedRecord("t", 5, ""), poppedRecord("t", 5, "POP_CK\x01any")...))
	f.Add("0 0 -9223372036854775808", poppedRecord("t", 1<<62, ""))
	f.Fuzz(func(t *testing.T, starts string, body []byte) {
		popped, _, _ := samplePop.Parse(popAnswer(starts, body), "")
		for _, h := range handlesOf(popped) {
			require.Len(t, strings.Split(h.String(), " "), 8)
			require.Equal(t, h.IsRetry(), protocol.IsRetryTopic(h.Origin().Topic))
			if h.FitsBatch() {
				require.Less(t, len(protocol.BatchAck("b", []protocol.PopHandle{h}).Body), 16<<10)
			}
		}
	})
}
