package protocol

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// SysFlag is the bits that RocketMQ keeps with each record.
type SysFlag int32

// The bits of a SysFlag.
const (
	FlagCompressed  SysFlag = 0x1
	FlagPrepared    SysFlag = 0x4
	FlagCommit      SysFlag = 0x8
	FlagRollback    SysFlag = 0xC
	FlagBornHostV6  SysFlag = 0x10
	FlagStoreHostV6 SysFlag = 0x20
	FlagUnwrap      SysFlag = 0x40
	FlagInnerBatch  SysFlag = 0x80
	codecBits       SysFlag = 0x700
)

// Codec is a body's compression, as the SysFlag bits that announce it.
type Codec SysFlag

// The codecs.
const (
	Uncompressed Codec = 0
	LZ4                = Codec(FlagCompressed | 0x100)
	Zstd               = Codec(FlagCompressed | 0x200)
	Zlib               = Codec(FlagCompressed | 0x300)
)

// Codec returns the compression that the flag announces.
func (f SysFlag) Codec() Codec {
	switch {
	case f&FlagCompressed == 0:
		return Uncompressed
	case f&codecBits == 0: // written before there was a choice
		return Zlib
	}
	return Codec(f & (FlagCompressed | codecBits))
}

// MaxInflatedSize is the largest body that is decompressed: 16 times the
// largest that a broker or a Java producer accepts by default.
const MaxInflatedSize = 64 << 20

const (
	// zlibLevel costs a quarter of the time of Java's level 5, for 3% more bytes.
	zlibLevel = 2
	// keptScratch is the largest buffer that goes back into the pool.
	keptScratch = 8 << 20
)

// coders is the reusable state of all codecs, each part built on first use.
type coders struct {
	zlibWriter *zlib.Writer
	zlibReader io.ReadCloser
	lz4Writer  *lz4.Writer
	lz4Reader  *lz4.Reader
	zstdWriter *zstd.Encoder
	zstdReader *zstd.Decoder
	source     bytes.Reader
	limited    io.LimitedReader
	scratch    bytes.Buffer
}

var compressors sync.Pool

func takeCoders(pool *sync.Pool) *coders {
	if c, ok := pool.Get().(*coders); ok {
		return c
	}
	return new(coders)
}

func (c *coders) release(pool *sync.Pool) {
	c.source.Reset(nil)
	if c.scratch.Reset(); c.scratch.Cap() > keptScratch {
		c.scratch = bytes.Buffer{}
	}
	pool.Put(c)
}

// Compress appends body to dst, compressed.
func (codec Codec) Compress(dst, body []byte) ([]byte, error) {
	if codec == Uncompressed {
		return append(dst, body...), nil
	}
	c := takeCoders(&compressors)
	defer c.release(&compressors)
	w, err := c.writer(codec, len(body))
	if err == nil {
		_, err = w.Write(body)
	}
	if err == nil {
		err = w.Close()
	}
	if err != nil {
		return dst, fmt.Errorf("rocketmq: compressing a body: %w", err)
	}
	return append(dst, c.scratch.Bytes()...), nil
}

func (c *coders) writer(codec Codec, size int) (_ io.WriteCloser, err error) {
	switch codec {
	case Zlib:
		if c.zlibWriter == nil {
			c.zlibWriter, err = zlib.NewWriterLevel(&c.scratch, zlibLevel)
		}
		c.zlibWriter.Reset(&c.scratch)
		return c.zlibWriter, err
	case LZ4:
		if c.lz4Writer == nil {
			c.lz4Writer = lz4.NewWriter(nil)
			err = c.lz4Writer.Apply(lz4.BlockSizeOption(lz4.Block64Kb))
		}
		c.lz4Writer.Reset(&c.scratch)
		return c.lz4Writer, err
	case Zstd:
		if c.zstdWriter == nil {
			if c.zstdWriter, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)); err != nil {
				return nil, err
			}
		}
		c.zstdWriter.ResetContentSize(&c.scratch, int64(size))
		return c.zstdWriter, nil
	}
	return nil, fmt.Errorf("unknown codec %#x", int32(codec))
}

// Inflater decompresses bodies with state that it reuses. The zero value is
// ready, and is safe for concurrent use. There is no global one: a zstd decoder
// holds channels, which cannot be shared between testing/synctest bubbles.
type Inflater struct{ coders sync.Pool }

// Decompress is [Inflater.Decompress] for a single body.
func (codec Codec) Decompress(body []byte) ([]byte, error) {
	return new(Inflater).Decompress(codec, body)
}

// Decompress returns the original body. An uncompressed one is not copied.
func (in *Inflater) Decompress(codec Codec, body []byte) ([]byte, error) {
	if codec == Uncompressed {
		return body, nil
	}
	if len(body) == 0 { // LZ4 and zstd would take it for a stream of no frames
		return nil, fmt.Errorf("rocketmq: decompressing a body: %w", io.ErrUnexpectedEOF)
	}
	c := takeCoders(&in.coders)
	defer c.release(&in.coders)
	c.source.Reset(body)
	r, err := c.reader(codec)
	if err == nil {
		c.limited = io.LimitedReader{R: r, N: MaxInflatedSize + 1}
		_, err = c.scratch.ReadFrom(&c.limited)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("rocketmq: decompressing a body: %w", err)
	case c.scratch.Len() > MaxInflatedSize:
		return nil, fmt.Errorf("rocketmq: a body decompresses to more than %d bytes", MaxInflatedSize)
	}
	return bytes.Clone(c.scratch.Bytes()), nil
}

func (c *coders) reader(codec Codec) (_ io.Reader, err error) {
	switch codec {
	case Zlib:
		if c.zlibReader == nil {
			c.zlibReader, err = zlib.NewReader(&c.source)
			return c.zlibReader, err
		}
		return c.zlibReader, c.zlibReader.(zlib.Resetter).Reset(&c.source, nil)
	case LZ4:
		if c.lz4Reader == nil {
			c.lz4Reader = lz4.NewReader(nil)
		}
		c.lz4Reader.Reset(&c.source)
		return c.lz4Reader, nil
	case Zstd:
		if c.zstdReader == nil {
			c.zstdReader, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxInflatedSize))
			if err != nil {
				return nil, err
			}
		}
		return c.zstdReader, c.zstdReader.Reset(&c.source)
	}
	return nil, fmt.Errorf("unknown codec %#x", int32(codec))
}
