//go:build !real

package examples

import "testing"

func TestExamples(t *testing.T) { runAll(t, nil, true) }
