package remoting_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/rocketmq/rocketmq/remoting"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func read(frame []byte) (*remoting.Command, error) {
	return remoting.ReadFrame(bufio.NewReader(bytes.NewReader(frame)))
}

func rawFrame(marker byte, header string) []byte {
	frame := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)))
	return append(binary.BigEndian.AppendUint32(frame, uint32(marker)<<24|uint32(len(header))), header...)
}

func fieldsOf(c *remoting.Command) map[string]string {
	fields := make(map[string]string)
	for key, value := range c.Fields.All() {
		fields[string(key)] = string(value)
	}
	return fields
}

func TestBinaryLayout(t *testing.T) {
	c := &remoting.Command{Code: 310, Opaque: 5, Flag: 2, Remark: "r", Body: []byte("body")}
	c.Fields.AddInt("k", -1)
	c.Fields.Add("absent", "")
	frame, err := remoting.AppendFrame(nil, c)
	require.NoError(t, err)
	assert.Equal(t, "\x00\x00\x00\x27"+"\x01\x00\x00\x1f"+"\x01\x36"+"\x09"+"\x01\xdf"+"\x00\x00\x00\x05"+"\x00\x00\x00\x02"+
		"\x00\x00\x00\x01r"+"\x00\x00\x00\x09"+"\x00\x01k\x00\x00\x00\x02-1"+"body", string(frame))
}

func TestWideCodesTravelAsJSON(t *testing.T) {
	c := &remoting.Command{Code: 200050, Opaque: 1}
	c.Fields.Add("i", "城\x01\"市\"\x02")
	frame, err := remoting.AppendFrame(nil, c)
	require.NoError(t, err)
	assert.Zero(t, frame[4])
	assert.JSONEq(t, `{"code":200050,"language":"GO","version":479,"opaque":1,"flag":0,"extFields":{"i":"城\u0001\"市\"\u0002"}}`, string(frame[8:]))
}

func TestJSONHeaderAsServersWriteIt(t *testing.T) {
	c, err := read(rawFrame(0, ` { "code":17, "other":{"a":[1,null]}, "remark":null, "flag":1,
		"extFields":{"\u57ce":"\ud83d\ude80","gone":null,"empty":"","n":"12","b":"true"} } `))
	require.NoError(t, err)
	assert.True(t, c.IsResponse())
	assert.Equal(t, map[string]string{"城": "🚀", "n": "12", "b": "true"}, fieldsOf(c))
	assert.True(t, c.Fields.Bool("b"))
	n, err := c.Fields.Int("n")
	require.NoError(t, err)
	assert.EqualValues(t, 12, n)
	_, err = c.Fields.Int("gone")
	assert.ErrorContains(t, err, "gone")
}

func TestFramesSurviveARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := rapid.MapOf(rapid.String(), rapid.StringN(1, -1, -1)).Draw(t, "fields")
		want := &remoting.Command{
			Code:     rapid.Int32().Draw(t, "code"),
			Opaque:   rapid.Int32().Draw(t, "opaque"),
			Flag:     rapid.Int32().Draw(t, "flag"),
			Encoding: rapid.SampledFrom([]remoting.Encoding{remoting.Binary, remoting.JSON}).Draw(t, "encoding"),
			Remark:   rapid.String().Draw(t, "remark"),
			Body:     bytes.Repeat([]byte{7}, rapid.IntRange(0, 10_000).Draw(t, "size")),
		}
		for key, value := range fields {
			want.Fields.Add(key, value)
		}
		frame, err := remoting.AppendFrame(nil, want)
		require.NoError(t, err)
		got, err := read(frame)
		require.NoError(t, err)
		require.Equal(t, []int32{want.Code, want.Opaque, want.Flag}, []int32{got.Code, got.Opaque, got.Flag})
		require.Equal(t, want.Remark, got.Remark)
		require.Equal(t, string(want.Body), string(got.Body))
		require.Equal(t, fields, fieldsOf(got))

		_, err = read(frame[:rapid.IntRange(0, len(frame)-1).Draw(t, "cut")])
		require.Error(t, err)
	})
}

var fixedHeader = strings.Repeat("\x00", 13)

var badFrames = map[string][]byte{
	"too small":           {0, 0, 0, 3, 0, 0, 0},
	"too large":           {0x01, 0, 0, 1},
	"negative size":       {0xFF, 0xFF, 0xFF, 0xFF},
	"another protocol":    []byte("HTTP/1.1 400 Bad Request\r\n\r\n"),
	"header past the end": {0, 0, 0, 4, 1, 0xFF, 0xFF, 0xFF},
	"unknown encoding":    rawFrame(2, "{}"),
	"short header":        rawFrame(1, "\x00\x01"),
	"remark past the end": rawFrame(1, fixedHeader+"\xff\xff\xff\xff\x00\x00\x00\x00"),
	"fields past the end": rawFrame(1, fixedHeader+"\x00\x00\x00\x00\x7f\xff\xff\xff"),
	"value past the end":  rawFrame(1, fixedHeader+"\x00\x00\x00\x00\x00\x00\x00\x07\x00\x01k\x7f\xff\xff\xff"),
	"JSON cut short":      rawFrame(0, `{"code":1`),
	"JSON of wrong type":  rawFrame(0, `{"code":"x"}`),
	"JSON nested deeply":  rawFrame(0, `{"x":`+strings.Repeat("[", 20_000)+strings.Repeat("]", 20_000)+"}"),
}

func TestBadFramesAreRefusedCheaply(t *testing.T) {
	for name, frame := range badFrames {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := read(frame)
		runtime.ReadMemStats(&after)
		if assert.ErrorIs(t, err, remoting.ErrBadFrame, name) {
			assert.Less(t, len(err.Error()), 300, name)
		}
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8<<20), name)
	}
}

func TestFrameSizeLimit(t *testing.T) {
	const overhead = 8 + 21
	body := make([]byte, remoting.MaxFrameSize-overhead+1)
	frames, err := remoting.AppendFrame([]byte("kept"), &remoting.Command{Body: body})
	require.ErrorIs(t, err, remoting.ErrBadFrame)
	assert.Equal(t, "kept", string(frames))

	frame, err := remoting.AppendFrame(nil, &remoting.Command{Body: body[1:]})
	require.NoError(t, err)
	got, err := read(frame)
	require.NoError(t, err)
	assert.Len(t, got.Body, len(body)-1)
	_, err = read(frame[:1<<20])
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func FuzzReadFrame(f *testing.F) {
	paths, err := filepath.Glob("../testdata/frames/*/*.bin")
	require.NoError(f, err)
	for _, path := range paths {
		frame, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(frame)
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		first, err := read(frame)
		if err != nil {
			return
		}
		frame, err = remoting.AppendFrame(nil, first)
		require.NoError(t, err)
		second, err := read(frame)
		require.NoError(t, err)
		require.Equal(t, first.Code, second.Code)
		require.Equal(t, first.Remark, second.Remark)
		require.Equal(t, string(first.Body), string(second.Body))
		for key, value := range first.Fields.All() {
			require.True(t, len(value) == 0 || second.Fields.Bytes(string(key)) != nil)
		}
	})
}
