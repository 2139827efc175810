package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Rule is one guarantee.
type Rule string

// The rules.
const (
	// NoLoss: every send reported as stored is acknowledged, dead-lettered,
	// filtered out, expired or skipped by a reset.
	NoLoss Rule = "no loss"
	// SafeCommits: no commit passes an unfinished message.
	SafeCommits Rule = "safe commits"
	// InOrder: a key has one queue, its first copies are stored in call order, and
	// an ordered group gets a message only when those before it are finished.
	InOrder Rule = "order"
	// NoRepeats: without a disturbance, nothing is stored or delivered twice.
	NoRepeats Rule = "no repeats"
	// Bounded: memory, goroutines and connections keep their limits and return to their baseline.
	Bounded Rule = "bounded"
	// Drains: once faults stop, every send has an outcome and every commit reaches its queue's end.
	Drains Rule = "drains"
)

// Violation is one case of a broken rule.
type Violation struct {
	Rule   Rule
	Detail string
}

// Violations is the result of [History.Check].
type Violations []Violation

// Has reports whether a rule was broken.
func (vs Violations) Has(rule Rule) bool {
	return slices.ContainsFunc(vs, func(v Violation) bool { return v.Rule == rule })
}

func (vs Violations) String() string {
	var text strings.Builder
	for _, v := range vs {
		fmt.Fprintf(&text, "%s: %s\n", v.Rule, v.Detail)
	}
	return text.String()
}

const casesPerRule = 5

type findings struct {
	list  Violations
	cases map[Rule]int
}

func (f *findings) add(rule Rule, format string, args ...any) {
	if f.cases == nil {
		f.cases = make(map[Rule]int)
	}
	if f.cases[rule]++; f.cases[rule] <= casesPerRule {
		f.list = append(f.list, Violation{rule, fmt.Sprintf(format, args...)})
	}
}

func (f *findings) clone() findings { return findings{slices.Clone(f.list), maps.Clone(f.cases)} }
