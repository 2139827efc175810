package sql92

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/rocketmq/rocketmq"
)

// truth is SQL's three values, and a failure that rejects the message whatever surrounds it.
type truth int

const (
	no truth = iota
	yes
	unknown
	failed
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

type condition func(rocketmq.Properties) truth

func negateIf(negated bool, inner condition) condition {
	if !negated {
		return inner
	}
	return func(m rocketmq.Properties) truth {
		t := inner(m)
		if t == yes || t == no {
			return truthOf(t == no)
		}
		return t
	}
}

// join is OR if yes is decisive, and AND if no is.
func join(decisive truth, parts ...condition) condition {
	return func(m rocketmq.Properties) truth {
		result := truthOf(decisive == no)
		for _, part := range parts {
			switch t := part(m); t {
			case decisive, failed:
				return t
			case unknown:
				result = unknown
			}
		}
		return result
	}
}

type kind int

const (
	null kind = iota
	text
	boolean
	integer
	decimal
	property
)

// operand is a constant, or a property by name.
type operand struct {
	kind    kind
	text    string
	integer int64 // 1 for TRUE
	decimal float64
}

func (o operand) number() float64 { return float64(o.integer) + o.decimal }

func (o operand) resolve(m rocketmq.Properties) operand {
	if o.kind != property {
		return o
	}
	if value := m.Get(o.text); value != "" {
		return operand{kind: text, text: value}
	}
	return operand{kind: null}
}

// as reads text as the kind that it is compared with, so "3.5" is no match for an integer.
func (o operand) as(k kind) (_ operand, err error) {
	if o.kind != text {
		return o, nil
	}
	o.kind = k
	switch k {
	case boolean:
		o.integer = int64(truthOf(strings.EqualFold(o.text, "true")))
	case integer:
		o.integer, err = strconv.ParseInt(o.text, 10, 64)
	case decimal:
		o.decimal, err = strconv.ParseFloat(strings.TrimSpace(o.text), 64)
	}
	return o, err
}

func comparison(left, right operand, holds func(order int) bool) condition {
	return func(m rocketmq.Properties) truth {
		a, b := left.resolve(m), right.resolve(m)
		if a.kind == null || b.kind == null {
			return unknown
		}
		a, errA := a.as(b.kind)
		b, errB := b.as(a.kind)
		switch {
		case errA != nil || errB != nil:
			return failed
		case a.kind == text:
			return truthOf(holds(strings.Compare(a.text, b.text)))
		case a.kind == decimal || b.kind == decimal:
			return truthOf(holds(cmp.Compare(a.number(), b.number())))
		}
		return truthOf(holds(cmp.Compare(a.integer, b.integer)))
	}
}
