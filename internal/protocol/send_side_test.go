package protocol_test

import (
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

func TestUniqueIDsHaveJavasLayout(t *testing.T) {
	now := time.Date(2027, 3, 2, 0, 0, 1, 0, time.FixedZone("", 8*3600))
	id := protocol.NewUniqueIDs(netip.MustParseAddr("10.0.0.255"), 0x1ABCD, now).Next()
	require.Regexp(t, "^0A0000FFABCD[0-9A-F]{20}$", id)
	millis, err := strconv.ParseInt(id[20:28], 16, 64)
	require.NoError(t, err)
	assert.Equal(t, 24*time.Hour+time.Second, time.Duration(millis)*time.Millisecond)
}

func TestUniqueIDsNeverRepeat(t *testing.T) {
	host, now := netip.MustParseAddr("10.0.0.1"), time.Date(2027, 3, 2, 0, 0, 0, 0, time.UTC)
	ids := protocol.NewUniqueIDs(host, 1, now)
	first := ids.Next()
	// More in one millisecond than the counter holds, and then with the clock set back.
	last := first
	for _, at := range []time.Time{now, now.Add(time.Millisecond), now.Add(-time.Hour)} {
		ids.SetTime(at)
		for range 200_000 {
			id := ids.Next()
			if id <= last {
				t.Fatalf("%s follows %s", id, last)
			}
			last = id
		}
	}
	ids.SetTime(now.AddDate(0, 1, 0))
	assert.NotEqual(t, first, ids.Next(), "a month later")
	assert.NotEqual(t, first, protocol.NewUniqueIDs(host, 1, now).Next(), "in a twin process")
}

func TestBatchEntryLayout(t *testing.T) {
	entry := protocol.Entry{Flag: -2, Body: []byte("hi"), Properties: []byte("a\x01b\x02")}
	batch := entry.AppendTo(nil)
	assert.Equal(t, "\x00\x00\x00\x1c\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff\xff\xfe\x00\x00\x00\x02hi\x00\x04a\x01b\x02", string(batch))
	first, rest := protocol.CutEntry(entry.AppendTo(batch))
	assert.Equal(t, entry, first)
	assert.Equal(t, batch, rest)
}

func TestReceiptSplitsOffsetIDs(t *testing.T) {
	receipt := protocol.Receipt{OffsetIDs: "AA,BB,CC"}
	assert.Equal(t, "CC", receipt.OffsetID(2, 3))
	assert.Empty(t, receipt.OffsetID(1, 2))
	assert.Empty(t, new(protocol.Receipt).OffsetID(0, 1))

	offset, err := protocol.LogOffsetOf("7F00000100002A9F00000000000001FF")
	require.NoError(t, err)
	assert.EqualValues(t, 511, offset)
	_, err = protocol.LogOffsetOf("")
	assert.Error(t, err)
}

func TestRecallHandleNamesItsBroker(t *testing.T) {
	_, queue, err := protocol.RecallRequest("g", "djEgdCBiIDEgaWQ=") // v1 t b 1 id
	require.NoError(t, err)
	assert.Equal(t, rocketmq.Queue{Topic: "t", Broker: "b"}, queue)
	for _, handle := range []string{"", "djEgdA", "not base64"} {
		_, _, err = protocol.RecallRequest("g", handle)
		assert.ErrorIs(t, err, rocketmq.ErrInvalid)
	}
}

func TestMalformedPushesToAProducerAreErrors(t *testing.T) {
	_, _, err := protocol.ParseCheck(new(remoting.Command), "")
	assert.Error(t, err)

	reply := &remoting.Command{Body: []byte("not zlib")}
	reply.Fields.AddInt("sysFlag", int64(protocol.Zlib))
	reply.Fields.Add("properties", "CORRELATION_ID\x017\x02")
	record, err := protocol.ParsePushedReply(reply, "")
	assert.Error(t, err)
	assert.Empty(t, record.Body)
	assert.Equal(t, "7", record.Property(protocol.PropCorrelationID))
}
