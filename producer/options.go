package producer

import (
	"math"
	"time"

	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/setting"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	defaultGroup = "DEFAULT_GO_PRODUCER"
	// largestMessage leaves room in a frame for the header and the properties.
	largestMessage = remoting.MaxFrameSize - 64<<10
)

// Option is a setting for [New].
type Option func(*settings) error

type settings struct {
	group          string
	codec          protocol.Codec
	compressFrom   int
	maxBodySize    int
	batchLimit     load
	bufferLimit    load
	sendTimeout    time.Duration
	attemptTimeout time.Duration
	retries        int
	selector       Selector // nil is JavaHash
	randomSpread   bool
	middleware     []Middleware
	checker        Checker
	checkedTopics  []string
	decisionHooks  []func(Decision)
}

func newSettings(options []Option) (settings, error) {
	s := settings{
		group:          defaultGroup,
		codec:          protocol.Zlib,
		compressFrom:   4 << 10,
		maxBodySize:    4 << 20,
		batchLimit:     load{messages: 1024, bytes: 256 << 10},
		bufferLimit:    load{messages: 1 << 16, bytes: 32 << 20},
		sendTimeout:    10 * time.Second,
		attemptTimeout: 3 * time.Second,
		retries:        math.MaxInt,
	}
	if err := setting.Apply(&s, options); err != nil {
		return s, err
	}
	if s.checker != nil && s.group == defaultGroup {
		return s, protocol.Invalid("WithChecker", "it needs WithGroup, since brokers ask any producer of the group")
	}
	s.batchLimit.bytes = min(s.batchLimit.bytes, s.maxBodySize)
	s.attemptTimeout = min(s.attemptTimeout, s.sendTimeout)
	return s, nil
}

// WithGroup names the producer group, which RocketMQ's tools show and
// transactions need. The default is DEFAULT_GO_PRODUCER.
func WithGroup(name string) Option {
	return func(s *settings) error {
		s.group = name
		return protocol.CheckGroup(name)
	}
}

// Compression is a way to compress bodies.
type Compression int

// The codecs. Java reads LZ4 and Zstd from 4.9.4 on, and Apache's Go client only Zlib.
const (
	Zlib Compression = iota
	LZ4
	Zstd
	NoCompression
)

// WithCompression chooses the codec. The default is [Zlib]. A body that does
// not shrink is sent as it is.
func WithCompression(compression Compression) Option {
	return func(s *settings) error {
		codecs := [...]protocol.Codec{Zlib: protocol.Zlib, LZ4: protocol.LZ4, Zstd: protocol.Zstd, NoCompression: protocol.Uncompressed}
		if compression < 0 || int(compression) >= len(codecs) {
			return protocol.Invalid("WithCompression", "%d is not a codec", compression)
		}
		s.codec = codecs[compression]
		return nil
	}
}

// WithCompressionThreshold sets the size from which bodies are compressed. The
// default is 4 KiB.
func WithCompressionThreshold(bytes int) Option {
	return func(s *settings) error {
		return setting.Set(&s.compressFrom, "WithCompressionThreshold", bytes, 1, largestMessage)
	}
}

// WithMaxBodySize sets the largest body, before compression, for brokers whose
// maxMessageSize is not the default of 4 MiB.
func WithMaxBodySize(bytes int) Option {
	return func(s *settings) error {
		return setting.Set(&s.maxBodySize, "WithMaxBodySize", bytes, 1, largestMessage)
	}
}

// WithBatchLimit bounds one batch. The default is 1024 messages and 256 KiB. A
// larger message goes alone, and a limit of one message turns batching off.
func WithBatchLimit(messages, bytes int) Option {
	return func(s *settings) error {
		if err := setting.Set(&s.batchLimit.messages, "WithBatchLimit", messages, 1, protocol.MaxBatchEntries); err != nil {
			return err
		}
		return setting.Set(&s.batchLimit.bytes, "WithBatchLimit", bytes, 1, largestMessage)
	}
}

// WithBuffer bounds the messages that have no outcome yet. At either limit a
// send blocks. The default is 65,536 messages and 32 MiB, after compression.
func WithBuffer(messages, bytes int) Option {
	return func(s *settings) error {
		if err := setting.Set(&s.bufferLimit.messages, "WithBuffer", messages, 1, math.MaxInt); err != nil {
			return err
		}
		return setting.Set(&s.bufferLimit.bytes, "WithBuffer", bytes, 1, math.MaxInt)
	}
}

// WithSendTimeout sets for how long a message is tried. The default is 10 s.
// Time spent behind messages that get through does not count, and an attempt
// that has begun is waited for.
func WithSendTimeout(d time.Duration) Option {
	return func(s *settings) error {
		return setting.Set(&s.sendTimeout, "WithSendTimeout", d, time.Millisecond, 24*time.Hour)
	}
}

// WithAttemptTimeout sets how long a broker has to answer one attempt. The
// default is 3 s.
func WithAttemptTimeout(d time.Duration) Option {
	return func(s *settings) error {
		return setting.Set(&s.attemptTimeout, "WithAttemptTimeout", d, time.Millisecond, time.Hour)
	}
}

// WithRetries limits the attempts after the first. By default they go on until
// the send timeout, but end with the third whose outcome is unknown. With zero
// the producer never stores a message twice.
func WithRetries(n int) Option {
	return func(s *settings) error { return setting.Set(&s.retries, "WithRetries", n, 0, math.MaxInt) }
}
