package protocol_test

import (
	"bytes"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rocketmq/rocketmq/internal/protocol"
)

var codecs = []protocol.Codec{protocol.Zlib, protocol.LZ4, protocol.Zstd}

func compress(t require.TestingT, codec protocol.Codec, body []byte) []byte {
	packed, err := codec.Compress(nil, body)
	require.NoError(t, err)
	return packed
}

// allocated returns the bytes that f allocates. The test must not be parallel.
// It ends the run if f takes so long that it cannot have stopped at a limit.
func allocated(f func()) int {
	defer time.AfterFunc(2*time.Minute, func() { panic("an input past a limit was not refused in time") }).Stop()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestSysFlagNamesItsCodec(t *testing.T) {
	for flag, want := range map[protocol.SysFlag]protocol.Codec{
		0: protocol.Uncompressed, 0x300: protocol.Uncompressed, 0x1: protocol.Zlib, 0x301: protocol.Zlib, 0x131: protocol.LZ4, 0x209: protocol.Zstd,
	} {
		assert.Equal(t, want, flag.Codec(), "%#x", flag)
	}
	_, err := protocol.SysFlag(0x401).Codec().Decompress([]byte("text"))
	assert.ErrorContains(t, err, "unknown codec")
}

func TestCodecsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		codec := rapid.SampledFrom(codecs).Draw(t, "codec")
		body := bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 1, 100).Draw(t, "unit"), rapid.IntRange(1, 3000).Draw(t, "times"))
		packed, err := codec.Compress([]byte("kept"), body)
		require.NoError(t, err)
		require.Equal(t, "kept", string(packed[:4]))
		got, err := codec.Decompress(packed[4:])
		require.NoError(t, err)
		compress(t, codec, []byte("the result must not share the pool's memory"))
		require.True(t, bytes.Equal(body, got))
	})
}

func TestDamagedBodiesFailAndLeaveThePoolSound(t *testing.T) {
	for _, codec := range codecs {
		packed := compress(t, codec, framesBody)
		flipped := slices.Clone(packed)
		flipped[len(flipped)/2] ^= 0x10
		damaged := [][]byte{[]byte("plain text, not compressed"), flipped}
		for size := range len(packed) {
			damaged = append(damaged, packed[:size])
		}
		for _, body := range damaged {
			got, err := codec.Decompress(body)
			assert.Error(t, err, "codec %#x made %d bytes of %d out of %d", codec, len(got), len(body), len(packed))
			got, err = codec.Decompress(packed)
			require.NoError(t, err)
			require.Equal(t, framesBody, got)
		}
	}
}

func TestInflatedSizeLimit(t *testing.T) {
	// Frames may follow one another, which makes a huge body cheap to write.
	const frameSize = 1 << 20
	frame := compress(t, protocol.LZ4, make([]byte, frameSize))
	got, err := protocol.LZ4.Decompress(bytes.Repeat(frame, protocol.MaxInflatedSize/frameSize))
	require.NoError(t, err)
	assert.Equal(t, protocol.MaxInflatedSize, len(got))

	fourGiB := bytes.Repeat(compress(t, protocol.Zstd, make([]byte, frameSize)), 4096)
	cost := allocated(func() { _, err = protocol.Zstd.Decompress(fourGiB) })
	require.ErrorContains(t, err, "more than 67108864 bytes")
	assert.Less(t, cost, 9*protocol.MaxInflatedSize) // the race detector doubles the cost of growing a buffer

	// A zstd frame announces the window that its reader must allocate: here 2 GiB.
	cost = allocated(func() { _, err = protocol.Zstd.Decompress([]byte("\x28\xb5\x2f\xfd\x00\xa8\x09\x00\x00x")) })
	require.ErrorContains(t, err, "window size")
	assert.Less(t, cost, 8<<20)
}

func TestEveryCodecStopsAtTheInflatedSizeLimit(t *testing.T) {
	tooLarge := make([]byte, protocol.MaxInflatedSize+1)
	for _, codec := range codecs {
		packed := compress(t, codec, tooLarge)
		var err error
		cost := allocated(func() { _, err = codec.Decompress(packed) })
		require.Error(t, err, "codec %#x", codec)
		assert.Less(t, cost, 9*protocol.MaxInflatedSize, "codec %#x", codec)
	}
}

func FuzzDecompress(f *testing.F) {
	for n, codec := range codecs {
		f.Add(uint8(n), compress(f, codec, framesBody))
	}
	f.Fuzz(func(t *testing.T, n uint8, body []byte) {
		codec := codecs[int(n)%len(codecs)]
		got, _ := codec.Decompress(body)
		require.LessOrEqual(t, len(got), protocol.MaxInflatedSize)
		got, err := codec.Decompress(compress(t, codec, []byte("next")))
		require.NoError(t, err)
		require.Equal(t, "next", string(got))
	})
}
