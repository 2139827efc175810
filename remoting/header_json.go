package remoting

import (
	"cmp"
	"errors"

	"github.com/go-faster/jx"
)

func appendJSONHeader(dst []byte, c *Command) []byte {
	w := jx.Writer{Buf: dst}
	w.RawStr(`{"code":`)
	w.Int32(c.Code)
	w.RawStr(`,"language":"GO","version":`)
	w.Int32(cmp.Or(c.Version, Version))
	w.RawStr(`,"opaque":`)
	w.Int32(c.Opaque)
	w.RawStr(`,"flag":`)
	w.Int32(c.Flag)
	if c.Remark != "" {
		w.RawStr(`,"remark":`)
		w.Str(c.Remark)
	}
	w.RawStr(`,"extFields":{`)
	first := true
	for key, value := range c.Fields.All() {
		if !first {
			w.Comma()
		}
		first = false
		w.ByteStr(key)
		w.RawStr(":")
		w.ByteStr(value)
	}
	w.RawStr("}}")
	return w.Buf
}

func parseJSONHeader(header []byte, c *Command) error {
	c.Encoding = JSON
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	d.ResetBytes(header)
	err := d.ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
		if d.Next() == jx.Null {
			return d.Null()
		}
		switch string(key) {
		case "code":
			c.Code, err = d.Int32()
		case "version":
			c.Version, err = d.Int32()
		case "opaque":
			c.Opaque, err = d.Int32()
		case "flag":
			c.Flag, err = d.Int32()
		case "remark":
			c.Remark, err = d.Str()
		case "extFields":
			err = parseJSONFields(d, &c.Fields)
		default:
			err = d.Skip()
		}
		return err
	})
	// The decoder wraps its error once for each level of nesting, up to 10,000.
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func parseJSONFields(d *jx.Decoder, fields *Fields) error {
	return d.ObjBytes(func(d *jx.Decoder, key []byte) error {
		if d.Next() == jx.Null || len(key) > maxKeySize {
			return d.Skip()
		}
		value, err := d.StrBytes()
		addField(fields, key, value)
		return err
	})
}

// maxKeySize is the longest key that Fields can hold. No server sends a longer one.
const maxKeySize = 1<<16 - 1
