package producer

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

const (
	// maxPropertiesSize leaves 1 KiB for what brokers add, on a retry too. They
	// do not check the sum in a batch.
	maxPropertiesSize = 31 << 10
	// A draft's properties begin with its id, which is filled in last.
	idStart       = len(protocol.PropUniqueKey) + 1
	idPlaceholder = "00000000000000000000000000000000"
)

// class is what the messages of one batch have in common.
type class struct {
	codec    protocol.Codec
	effects  protocol.PropertyEffect
	keyed    bool
	prepared bool // the half message of a transaction
}

func (c class) alone() bool { return c.effects&protocol.Unbatchable != 0 }

// draft is a message that is checked and encoded, but not yet accepted. All of
// that happens on the sender's goroutine, outside the lock.
type draft struct {
	protocol.Entry
	class   class
	lane    *lane
	key     string
	indexed bool // it has Keys

	compressed []byte
}

// marks are the properties that the library adds to a message of some kind.
type marks struct {
	properties []byte
	effects    protocol.PropertyEffect
	prepared   bool
}

var draftPool = sync.Pool{New: func() any { return new(draft) }}

func newDraft() *draft { return draftPool.Get().(*draft) }

func (d *draft) release() {
	if d.Body, d.lane, d.key = nil, nil, ""; cap(d.compressed) > keptBuffer {
		d.compressed = nil
	}
	draftPool.Put(d)
}

// compose makes d ready to be accepted.
func (p *Producer) compose(ctx context.Context, d *draft, msg *rocketmq.Message, m marks, options []SendOption) error {
	if err := p.encode(d, msg, m); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return notSent(err)
	}
	t, err := p.topic(ctx, msg.Topic)
	if err != nil {
		return err
	}
	if t.unbatchable {
		d.class.effects |= protocol.Unbatchable
	}
	if d.lane, err = p.chooseLane(t, msg, d.class.alone(), options); err != nil {
		return err
	}
	return p.compress(d)
}

// encode checks all of a message but its topic, and encodes its properties.
func (p *Producer) encode(d *draft, msg *rocketmq.Message, m marks) error {
	switch {
	case msg == nil:
		return errNilMessage
	case len(msg.Body) == 0:
		return protocol.Invalid("body", "it is empty")
	case len(msg.Body) > p.maxBodySize:
		return protocol.Invalid("body", "it has %d bytes and the limit is %d", len(msg.Body), p.maxBodySize)
	}
	d.Flag, d.Body, d.key = msg.Flag, msg.Body, msg.ShardingKey
	d.class = class{keyed: d.key != ""}
	d.Properties = protocol.AppendProperty(d.Properties[:0], protocol.PropUniqueKey, idPlaceholder)

	if err := d.addText("tag", protocol.PropTags, msg.Tag); err != nil {
		return err
	}
	if err := d.addKeys(msg.Keys); err != nil {
		return err
	}
	if len(msg.Properties) > 0 {
		if err := d.addProperties(msg.Properties); err != nil {
			return err
		}
	}
	if err := d.addDelay(msg); err != nil {
		return err
	}
	if m.prepared && d.class.effects&protocol.Deferring != 0 {
		return protocol.Invalid("message", "a transactional message cannot be delayed")
	}
	d.Properties = append(d.Properties, m.properties...)
	d.class.effects, d.class.prepared = d.class.effects|m.effects, m.prepared
	// The sharding key comes last, so that it can be cut off for a proxy.
	if err := d.addText("sharding key", protocol.PropShardingKey, d.key); err != nil {
		return err
	}
	if size := len(d.Properties); size > maxPropertiesSize {
		d.Properties = nil
		return protocol.Invalid("properties", "with tag and keys they have %d bytes and the limit is %d", size, maxPropertiesSize)
	}
	return nil
}

var errNilMessage = protocol.Invalid("message", "it is nil")

func (d *draft) addText(what, name, value string) error {
	if value == "" {
		return nil
	}
	if reason := unencodable(value); reason != "" {
		return protocol.Invalid(what, "it %s", reason)
	}
	d.Properties = protocol.AppendProperty(d.Properties, name, value)
	return nil
}

func (d *draft) addKeys(keys []string) error {
	d.indexed = false
	for _, key := range keys {
		if strings.TrimSpace(key) == "" {
			continue
		}
		if reason := unencodable(key); reason != "" {
			return protocol.Invalid("key", "%.64q %s", key, reason)
		}
		if strings.Contains(key, " ") {
			return protocol.Invalid("key", "%.64q contains a space, which separates keys", key)
		}
		if d.indexed {
			d.Properties[len(d.Properties)-1] = ' '
			d.Properties = append(append(d.Properties, key...), 2)
		} else {
			d.Properties, d.indexed = protocol.AppendProperty(d.Properties, protocol.PropKeys, key), true
		}
	}
	return nil
}

func (d *draft) addProperties(properties map[string]string) error {
	for name, value := range properties {
		effect := protocol.EffectOf(name)
		switch {
		case name == "":
			return protocol.Invalid("property", "a name is empty")
		case effect&protocol.Reserved != 0:
			return protocol.Invalid("property", "the name %s is reserved by RocketMQ", name)
		case unencodable(name) != "":
			return protocol.Invalid("property", "the name %.64q %s", name, unencodable(name))
		case unencodable(value) != "":
			return protocol.Invalid("property", "the value of %.64q %s", name, unencodable(value))
		case value != "":
			d.Properties = protocol.AppendProperty(d.Properties, name, value)
			d.class.effects |= effect
		}
	}
	return nil
}

func (d *draft) addDelay(msg *rocketmq.Message) error {
	var name string
	var value int64
	switch timed := !msg.DeliverAt.IsZero(); {
	case msg.DelayLevel == 0 && !timed:
		return nil
	case msg.DelayLevel < 0 || msg.DelayLevel > maxDelayLevel:
		return protocol.Invalid("DelayLevel", "%d is outside 0 to %d", msg.DelayLevel, maxDelayLevel)
	case msg.DelayLevel > 0 && timed, d.class.effects&protocol.Deferring != 0:
		return protocol.Invalid("message", "it has more than one of DelayLevel, DeliverAt and a property that holds it back")
	case timed:
		name, value = protocol.PropTimerDeliverMs, max(msg.DeliverAt.UnixMilli(), 1)
	default:
		name, value = protocol.PropDelayLevel, int64(msg.DelayLevel)
	}
	d.Properties = protocol.AppendProperty(d.Properties, name, strconv.FormatInt(value, 10))
	d.class.effects |= protocol.EffectOf(name)
	return nil
}

// maxDelayLevel is far above any broker's list of levels. It catches a duration
// given as a level, which a broker would quietly clamp.
const maxDelayLevel = 255

// unencodable says why a text would not arrive as it is, or returns "".
func unencodable(text string) (reason string) {
	var bits byte
	for i := range len(text) {
		if bits |= text[i]; text[i]-1 < 2 {
			return "contains the byte 0x01 or 0x02, which separate properties"
		}
	}
	if bits >= utf8.RuneSelf && !utf8.ValidString(text) {
		return "is not valid UTF-8"
	}
	return ""
}

func (p *Producer) compress(d *draft) (err error) {
	if p.codec == protocol.Uncompressed || len(d.Body) < p.compressFrom {
		return nil
	}
	if d.compressed, err = p.codec.Compress(d.compressed[:0], d.Body); err == nil && len(d.compressed) < len(d.Body) {
		d.Body, d.class.codec = d.compressed, p.codec
	}
	return err
}

// identify gives the draft its id. mu is held.
func (p *Producer) identify(d *draft) string {
	id := p.ids.Next()
	copy(d.Properties[idStart:], id)
	return id
}
