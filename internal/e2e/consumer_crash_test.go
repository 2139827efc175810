package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// With a million, a shared broker's index falls behind, and it then repeats other scenarios' POP messages.
var crashMessages = flag.Int("crash-messages", 100_000, "the backlog of the service that is killed")

func TestManualAckServiceLosesNothingWhenKilled(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		messages := *crashMessages
		topic, group, dir := c.newTopic(4), c.name("group"), t.TempDir()
		program, archive := filepath.Join(dir, "manualack.exe"), filepath.Join(dir, "archive.jsonl")
		output, err := exec.CommandContext(c.ctx, "go", "build", "-o", program, "../../examples/manualack").CombinedOutput()
		require.NoError(t, err, "%s", output)
		c.sendNumbers(topic, 0, messages, nil)
		start := func() *exec.Cmd {
			service := exec.CommandContext(c.ctx, program, "-topic", topic, "-group", group, "-out", archive)
			service.Env, service.Stderr = append(os.Environ(), "NAMESRV_ADDR="+strings.Join(c.nameServers, ";")), t.Output()
			require.NoError(t, service.Start())
			return service
		}

		service := start()
		const lineSize = int64(len(`{"ID":"0123456789ABCDEF0123456789ABCDEF","Body":"123456"}` + "\n"))
		// Each step has the whole wait limit, so that a slow disk fails nothing.
		awaitPercent := func(from, to int64) {
			for percent := from; percent <= to; percent += 5 {
				require.Eventually(t, func() bool {
					file, err := os.Stat(archive)
					return err == nil && file.Size() > lineSize*int64(messages)*percent/100
				}, waitLimit, time.Millisecond)
			}
		}
		awaitPercent(5, 50)
		require.NoError(t, service.Process.Kill())
		require.Error(t, service.Wait())
		before, _ := archivedNumbers(t, archive, messages)

		service = start()
		awaitPercent(55, 95)
		c.awaitDrained(group, topic)
		if c.real != nil {
			progress := c.mqadmin("consumerProgress", "-g", group)
			assert.Regexp(t, regexp.MustCompile(`Diff Total: 0\b`), progress)
		}
		if service.Process.Signal(syscall.SIGTERM) == nil {
			require.NoError(t, service.Wait())
		} else { // Windows has no such signal
			require.NoError(t, service.Process.Kill())
			require.Error(t, service.Wait())
		}

		distinct, lines := archivedNumbers(t, archive, messages)
		t.Logf("killed after %d of %d messages; %d were written twice", before, messages, lines-distinct)
		assert.Equal(t, messages, distinct)
	})
}

func archivedNumbers(t *testing.T, path string, messages int) (distinct, lines int) {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	seen := make([]bool, messages)
	for line := range bytes.Lines(content) {
		var entry struct{ Body string }
		if json.Unmarshal(line, &entry) != nil {
			continue // blank, or cut short by the kill
		}
		n, err := strconv.Atoi(entry.Body)
		if err != nil {
			t.Fatal(err)
		}
		if lines++; !seen[n] {
			seen[n] = true
			distinct++
		}
	}
	return distinct, lines
}
