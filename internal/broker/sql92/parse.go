// Package sql92 evaluates RocketMQ's SQL92 filters over a message's properties.
package sql92

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rocketmq/rocketmq"
)

// maxDepth is how deep parentheses and NOT may nest.
const maxDepth = 200

var (
	token    = regexp.MustCompile(`'(?:[^']|'')*'|[A-Za-z_$][\w$]*|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?[lL]?|<>|<=|>=|\S`)
	name     = regexp.MustCompile(`^[A-Za-z_$]`)
	stray    = regexp.MustCompile(`^[^\w$(),=<>+-]$`)
	keywords = strings.Fields("AND OR NOT BETWEEN IN IS CONTAINS STARTSWITH ENDSWITH")

	orderings = map[string]func(order int) bool{
		"<": func(o int) bool { return o < 0 }, "<=": func(o int) bool { return o <= 0 },
		">": func(o int) bool { return o > 0 }, ">=": func(o int) bool { return o >= 0 },
	}
	textTests = map[string]func(value, part string) bool{
		"CONTAINS": strings.Contains, "STARTSWITH": strings.HasPrefix, "ENDSWITH": strings.HasSuffix,
	}
)

// Dialect is the grammar of a release line.
type Dialect int

// The dialects. V5 adds CONTAINS, STARTSWITH and ENDSWITH.
const (
	V5 Dialect = iota
	V4
)

// Compile returns a function that reports whether the expression is true for a
// message. Like a real broker, it ignores whatever follows a complete condition,
// so "a LIKE 'b'" means "a".
func (d Dialect) Compile(expression string) (func(rocketmq.Properties) bool, error) {
	p := &parser{dialect: d, tokens: token.FindAllString(expression, -1)}
	root := p.disjunction()
	if len(p.tokens) > 0 && stray.MatchString(p.tokens[0]) {
		p.fail("unexpected " + p.tokens[0])
	}
	if p.err != nil {
		return nil, fmt.Errorf("sql92: %w", p.err)
	}
	return func(properties rocketmq.Properties) bool { return root(properties) == yes }, nil
}

// parser keeps its first error, and sees no more tokens after it.
type parser struct {
	dialect Dialect
	tokens  []string
	depth   int
	err     error
}

func (p *parser) fail(problem string) {
	if p.err == nil {
		p.err = errors.New(problem)
	}
	p.tokens = nil
}

// peek returns the next token in upper case, or "".
func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return strings.ToUpper(p.tokens[0])
}

func (p *parser) next() string {
	if len(p.tokens) == 0 {
		p.fail("the expression ends too early")
		return ""
	}
	first := p.tokens[0]
	p.tokens = p.tokens[1:]
	return first
}

func (p *parser) accept(word string) bool { return p.peek() == word && p.next() != "" }

func (p *parser) expect(word string) {
	if !p.accept(word) {
		p.fail("expected " + word)
	}
}

func (p *parser) disjunction() condition { return p.chain("OR", yes, p.conjunction) }

func (p *parser) conjunction() condition { return p.chain("AND", no, p.negation) }

func (p *parser) chain(word string, decisive truth, part func() condition) condition {
	parts := []condition{part()}
	for p.accept(word) {
		parts = append(parts, part())
	}
	return join(decisive, parts...)
}

func (p *parser) negation() condition {
	if p.depth++; p.depth > maxDepth {
		p.fail(fmt.Sprintf("nested deeper than %d levels", maxDepth))
	}
	defer func() { p.depth-- }()
	switch {
	case p.accept("NOT"):
		return negateIf(true, p.negation())
	case !p.atEnclosedOperand() && p.accept("("):
		defer p.expect(")")
		return p.disjunction()
	}
	return p.predicate(p.operand())
}

func (p *parser) predicate(left operand) condition {
	if holds := orderings[p.peek()]; holds != nil {
		p.next()
		return p.ordering(left, p.operand(), holds)
	}
	if unequal := p.accept("<>"); unequal || p.accept("=") {
		right := p.operand()
		if left.kind == null || right.kind == null {
			p.fail("NULL cannot be compared; use IS NULL")
		}
		return negateIf(unequal, comparison(left, right, func(order int) bool { return order == 0 }))
	}
	if p.accept("IS") {
		negated := p.accept("NOT")
		p.expect("NULL")
		return negateIf(negated, func(m rocketmq.Properties) truth { return truthOf(left.resolve(m).kind == null) })
	}
	negated := p.accept("NOT")
	switch test := textTests[p.peek()]; {
	case p.accept("BETWEEN"):
		return negateIf(negated, p.between(left))
	case p.accept("IN"):
		return negateIf(negated, p.membership(left))
	case test != nil && p.dialect == V5:
		p.next()
		part := p.text()
		// Unlike the others, these are false for a missing property, negated or not.
		return func(m rocketmq.Properties) truth {
			v := left.resolve(m)
			return truthOf(v.kind == text && part != "" && test(v.text, part) != negated)
		}
	case negated || left.kind != boolean && left.kind != property:
		p.fail("expected a condition")
	}
	return func(m rocketmq.Properties) truth {
		if v := left.resolve(m); v.kind != null {
			return truthOf(v.kind == boolean && v.integer == 1)
		}
		return unknown
	}
}

func (p *parser) ordering(left, right operand, holds func(int) bool) condition {
	for _, o := range []operand{left, right} {
		if o.kind != property && o.kind != integer && o.kind != decimal {
			p.fail("only numbers can be ordered")
		}
	}
	return comparison(left, right, holds)
}

func (p *parser) between(left operand) condition {
	low := p.operand()
	p.expect("AND")
	high := p.operand()
	if low.kind != property && high.kind != property && low.number() > high.number() {
		p.fail("the bounds of BETWEEN are the wrong way round")
	}
	return join(no, p.ordering(left, low, orderings[">="]), p.ordering(left, high, orderings["<="]))
}

func (p *parser) membership(left operand) condition {
	if left.kind != property {
		p.fail("IN needs a property")
	}
	p.expect("(")
	list := []string{p.text()}
	for p.accept(",") {
		list = append(list, p.text())
	}
	p.expect(")")
	return func(m rocketmq.Properties) truth {
		if v := left.resolve(m); v.kind != null {
			return truthOf(slices.Contains(list, v.text))
		}
		return unknown
	}
}

func (p *parser) text() string {
	o := p.operand()
	if o.kind != text {
		p.fail("expected a quoted string")
	}
	return o.text
}

func (p *parser) atEnclosedOperand() bool {
	return p.peek() == "(" && len(p.tokens) > 2 && p.tokens[2] == ")"
}

func (p *parser) operand() operand {
	if p.atEnclosedOperand() {
		p.next()
		defer p.next()
	}
	switch word := p.peek(); {
	case p.accept("NULL"):
		return operand{kind: null}
	case p.accept("TRUE"):
		return operand{kind: boolean, integer: 1}
	case p.accept("FALSE"):
		return operand{kind: boolean}
	case len(word) > 1 && word[0] == '\'':
		quoted := p.next()
		return operand{kind: text, text: strings.ReplaceAll(quoted[1:len(quoted)-1], "''", "'")}
	case name.MatchString(word) && !slices.Contains(keywords, word):
		return operand{kind: property, text: p.next()}
	}
	digits := p.next()
	if digits == "-" || digits == "+" {
		digits += p.next()
	}
	if n, err := strconv.ParseInt(strings.TrimRight(digits, "lL"), 10, 64); err == nil {
		return operand{kind: integer, integer: n}
	}
	f, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		p.fail("unexpected " + digits)
	}
	return operand{kind: decimal, decimal: f}
}
