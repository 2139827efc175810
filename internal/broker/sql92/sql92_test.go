package sql92_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/broker/sql92"
)

const properties rocketmq.Properties = "n\x013\x02f\x013.5\x02s\x01it's 订单\x02b\x01true\x02"

func TestConditions(t *testing.T) {
	for want, expressions := range map[bool][]string{
		true: {
			"n = 3", "n='3'", "(n) >= 3", "n <> 4", "f > 3.0", "n > -1", "n BETWEEN 1 AND 3", "n not between 4 and 9", "b = TRUE",
			"s = 'it''s 订单'", "n IN ('2', '3')", "n NOT IN ('2')", "x IS NULL", "s IS NOT NULL", "s CONTAINS '订'", "s NOT ENDSWITH 'x'",
			"x = 1 OR n = 3", "n = 3 OR n = 4 AND n = 5", "NOT (x = 1 AND n = 4)",
		},
		false: {"n = 4", "N = 3", "x <> 1", "NOT x = 1", "x NOT IN ('a')", "f > 3", "s > 1 OR n = 3", "(n = 3 OR n = 4) AND n = 5", "b", "n LIKE '3'"},
	} {
		for _, expression := range expressions {
			matches, err := sql92.V5.Compile(expression)
			require.NoError(t, err, expression)
			assert.Equal(t, want, matches(properties), expression)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, expression := range []string{
		"", "3", "n >", "n != 3", "(n = 3", "s = 'open", "s > 'a'", "n = NULL", "n IN (3)", "n BETWEEN 9 AND 4", strings.Repeat("(", 100_000),
	} {
		_, err := sql92.V5.Compile(expression)
		assert.Error(t, err, expression)
	}
}

func FuzzCompile(f *testing.F) {
	f.Add("NOT (n BETWEEN 1 AND 3.5 OR s IN ('a', 'b')) AND (x) IS NULL")
	f.Fuzz(func(t *testing.T, expression string) {
		if matches, err := sql92.V5.Compile(expression); err == nil {
			require.NotPanics(t, func() { matches(properties) })
		}
	})
}
