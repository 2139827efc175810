package protocol_test

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/wiretest"
)

func sampleRecord(offset int64, body string) rocketmq.Record {
	return rocketmq.Record{
		Queue: rocketmq.Queue{Topic: "orders"}, Offset: offset, Body: []byte(body), LogOffset: 255,
		StoreHost: netip.MustParseAddrPort("10.0.0.1:10911"),
	}
}

func TestRecordsOfEveryLayout(t *testing.T) {
	host := rapid.SampledFrom([]netip.AddrPort{netip.MustParseAddrPort("10.1.2.3:65535"), netip.MustParseAddrPort("[2001:db8::1]:10911")})
	record := rapid.Custom(func(t *rapid.T) rocketmq.Record {
		topic := strings.Repeat("t", rapid.SampledFrom([]int{1, 127, 128, 255}).Draw(t, "topic"))
		tag := rapid.StringMatching(`[a-z订单🚀]{1,5}`).Draw(t, "tag")
		return rocketmq.Record{
			Topic: topic, Tag: tag, ID: "ID", Properties: rocketmq.Properties("TAGS\x01" + tag + "\x02UNIQ_KEY\x01ID"),
			Body:   rapid.SliceOfN(rapid.Byte(), 1, 50).Draw(t, "body"),
			Queue:  rocketmq.Queue{Topic: topic, Broker: "b", ID: rapid.IntRange(0, 1<<30).Draw(t, "queue")},
			Offset: rapid.Int64Min(0).Draw(t, "offset"), LogOffset: rapid.Int64Min(0).Draw(t, "log"),
			Retries: rapid.IntRange(0, 99).Draw(t, "retries"), Flag: rapid.Int32().Draw(t, "flag"),
			BornAt: time.UnixMilli(1e12), BornHost: host.Draw(t, "born"), StoredAt: time.UnixMilli(2e12), StoreHost: host.Draw(t, "store"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(record, 1, 5).Draw(t, "records")
		var body []byte
		for _, r := range want {
			body = wiretest.AppendRecord(body, r, 0)
		}
		got, err := protocol.DecodeRecords(body, "b", "")
		require.NoError(t, err)
		require.Equal(t, want, got)

		stored, err := protocol.AppendStored(nil, body[:len(body)-rapid.IntRange(1, 90).Draw(t, "cut")])
		require.Error(t, err)
		require.Len(t, stored, len(want)-1, "the records before the damage are returned")
	})
}

func TestRecordNamesAndIDs(t *testing.T) {
	for _, c := range []struct{ stored, properties, topic, queue, id string }{
		{"ns%orders", "UNIQ_KEY\x01a\x02UNIQ_KEY\x01b", "orders", "orders", "b"},
		{"ns%orders", "RETRY_TOPIC\x01forwarded", "orders", "orders", "0A00000100002A9F00000000000000FF"},
		{"%RETRY%ns%billing", "RETRY_TOPIC\x01ns%orders\x02ORIGIN_MESSAGE_ID\x01first", "orders", "%RETRY%billing", "first"},
		{"%DLQ%ns%billing", "RETRY_TOPIC\x01ns%orders\x02UNIQ_KEY\x01a", "%DLQ%billing", "%DLQ%billing", "a"},
	} {
		r := sampleRecord(0, "body")
		r.Queue.Topic, r.Properties = c.stored, rocketmq.Properties(c.properties)
		got, err := protocol.DecodeRecords(wiretest.AppendRecord(nil, r, 0), "b", "ns")
		require.NoError(t, err)
		assert.Equal(t, []string{c.topic, c.queue, c.id}, []string{got[0].Topic, got[0].Queue.Topic, got[0].ID})
	}
}

func innerEntry(flag uint32, body, properties string) string {
	entry := binary.BigEndian.AppendUint32(nil, uint32(22+len(body)+len(properties)))
	entry = binary.BigEndian.AppendUint32(append(entry, make([]byte, 8)...), flag)
	entry = append(binary.BigEndian.AppendUint32(entry, uint32(len(body))), body...)
	return string(binary.BigEndian.AppendUint16(entry, uint16(len(properties)))) + properties
}

const innerBatch = protocol.FlagUnwrap | protocol.FlagInnerBatch

func TestInnerBatchIsSplit(t *testing.T) {
	body := wiretest.AppendRecord(nil, sampleRecord(9, "alone"), 0)
	body = wiretest.AppendRecord(body, sampleRecord(10, innerEntry(1, "first", "TAGS\x01a")+innerEntry(2, "second", "TAGS\x01b")), innerBatch)
	got, err := protocol.DecodeRecords(body, "b", "")
	require.NoError(t, err)
	require.Len(t, got, 3)
	for n, want := range []struct{ body, tag string }{{"alone", ""}, {"first", "a"}, {"second", "b"}} {
		assert.Equal(t, want.body, string(got[n].Body))
		assert.Equal(t, want.tag, got[n].Tag)
		assert.EqualValues(t, n, got[n].Flag)
		assert.EqualValues(t, 9+n, got[n].Offset)
	}
}

func TestDamagedRecordHidesNoneBehindIt(t *testing.T) {
	longBody := wiretest.AppendRecord(nil, sampleRecord(5, "body"), 0)
	binary.BigEndian.PutUint32(longBody[84:], 1<<32-1)
	for name, damaged := range map[string][]byte{
		"body past the record": longBody,
		"not zlib":             wiretest.AppendRecord(nil, sampleRecord(5, "plain"), protocol.FlagCompressed),
		"inner batch cut":      wiretest.AppendRecord(nil, sampleRecord(5, innerEntry(0, "x", "")+"rest"), innerBatch),
	} {
		stored, err := protocol.AppendStored(nil, wiretest.AppendRecord(damaged, sampleRecord(6, "sound"), 0))
		require.NoError(t, err, name)
		require.Len(t, stored, 2, name)
		var decoder protocol.RecordDecoder
		var bad, good rocketmq.Record
		require.Error(t, decoder.Decode(&stored[0], &bad), name)
		assert.Equal(t, []int64{5, 255}, []int64{bad.Offset, bad.LogOffset}, "%s: enough to dead-letter it", name)
		require.NoError(t, decoder.Decode(&stored[1], &good), name)
		assert.Equal(t, "sound", string(good.Body), name)
	}
}

func TestRecordThatCannotBeWalked(t *testing.T) {
	sound := wiretest.AppendRecord(nil, sampleRecord(0, "body"), 0)
	for _, damage := range []struct{ at, value uint32 }{{0, 0}, {0, 83}, {0, 1<<32 - 1}, {4, 0xCBD43194}, {36, 0x30}} {
		damaged := slices.Clone(sound)
		binary.BigEndian.PutUint32(damaged[damage.at:], damage.value)
		stored, err := protocol.AppendStored(nil, slices.Concat(sound, damaged))
		require.Error(t, err, damage)
		assert.Len(t, stored, 1, damage)
	}
}

func TestAppendingToABodyLeavesItsNeighboursAlone(t *testing.T) {
	body := wiretest.AppendRecord(nil, sampleRecord(0, "body"), 0)
	got, err := protocol.DecodeRecords(body, "b", "")
	require.NoError(t, err)
	assert.Equal(t, len(got[0].Body), cap(got[0].Body))
}

func FuzzRecords(f *testing.F) {
	for _, version := range versions {
		f.Add(recorded(f, version, "pull").Body)
	}
	f.Add(wiretest.AppendRecord(nil, sampleRecord(0, innerEntry(1, "body", "TAGS\x01a")), innerBatch))
	f.Fuzz(func(t *testing.T, body []byte) {
		stored, _ := protocol.AppendStored(nil, body)
		require.LessOrEqual(t, 22*len(stored), len(body))
		decoder := protocol.RecordDecoder{Namespace: "ns"}
		decoder.Reserve(stored)
		for n := range stored {
			var r rocketmq.Record
			_ = decoder.Decode(&stored[n], &r)
			require.NotEmpty(t, r.ID)
			require.Equal(t, stored[n].Offset, r.Offset)
		}
	})
}
