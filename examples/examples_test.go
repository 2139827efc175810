package examples

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// needs5 is the sentence by which an example's comment opts out of 4.9.
const needs5 = "It needs RocketMQ 5."

// runAll runs every example to a clean exit. Without name servers each starts
// its own embedded cluster.
func runAll(t *testing.T, nameServers []string, is5 bool) {
	bin := t.TempDir()
	output, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-w", "-o", bin, "./...").CombinedOutput()
	require.NoError(t, err, "%s", output)
	mains, err := filepath.Glob("*/main.go")
	require.NoError(t, err)
	require.NotEmpty(t, mains)

	for _, main := range mains {
		name := filepath.Dir(main)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, err := os.ReadFile(main)
			require.NoError(t, err)
			if !is5 && bytes.Contains(source, []byte(needs5)) {
				t.Skip(needs5)
			}
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			example := exec.CommandContext(ctx, filepath.Join(bin, name))
			example.Dir = t.TempDir()
			example.Env = append(os.Environ(), "NAMESRV_ADDR="+strings.Join(nameServers, ";"))
			output, err := example.CombinedOutput()
			require.NoError(t, err, "%s", output)
			require.NotEmpty(t, output, "an example shows what it did")
		})
	}
}
