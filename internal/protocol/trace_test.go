package protocol

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTraceRecordsFollowJavasLayout(t *testing.T) {
	const offsetID = "7F00000100002A9F0000000000000010"
	r := TraceRecord{
		At: time.UnixMilli(1700), Group: "g", Topic: "t", Tag: "a\x01b\xff", ID: "ID", OffsetID: offsetID, Type: TracedDelayed,
		BodySize: 5, Cost: 1000 * time.Hour, Outcome: TraceTimedOut, RequestID: "R", Retries: 2, FromCheck: true,
	}
	for kind, want := range map[TraceKind]string{
		TracePub:            "Pub|1700|DefaultRegion|g|t|ID|a\uFFFDb\uFFFD||127.0.0.1:10911|5|2147483647|3|" + offsetID + "|false;",
		TraceSubBefore:      "SubBefore|1700|DefaultRegion|g|R|ID|2|null;",
		TraceSubAfter:       "SubAfter|R|ID|2147483647|false||1|1700|g;",
		TraceEndTransaction: "EndTransaction|1700|DefaultRegion|g|t|ID|a\uFFFDb\uFFFD||127.0.0.1:10911|2|ID|UNKNOW|true;",
	} {
		r.Kind = kind
		assert.Equal(t, want, strings.NewReplacer("\x01", "|", "\x02", ";").Replace(string(r.Append(nil))))
	}
	assert.Empty(t, storeHostOf(""))
	assert.Equal(t, "[::1]:10911", storeHostOf(strings.Repeat("0", 31)+"1"+offsetID[8:]))
}
