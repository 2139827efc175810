package protocol_test

import (
	"bufio"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// What the recorder does, and so what the recorded frames must say.
const (
	framesDir   = "../../testdata/frames"
	framesGroup = "billing"
	framesID    = "127.0.0.1@recorder"
	framesTag   = "已付"
	framesCity  = "杭州 \"🚀\""
)

var (
	framesQueue = rocketmq.Queue{Topic: "orders", Broker: "broker-a"}
	framesBody  = []byte(strings.Repeat("订单 order 🚀\n", 500))
	versions    = []string{"4.9.7", "5.5.1"}
)

func framePath(version, name string) string { return filepath.Join(framesDir, version, name+".bin") }

func parseFrame(t testing.TB, frame []byte) *remoting.Command {
	t.Helper()
	command, err := remoting.ReadFrame(bufio.NewReader(bytes.NewReader(frame)))
	require.NoError(t, err)
	return command
}

func recorded(t testing.TB, version, name string) *remoting.Command {
	t.Helper()
	frame, err := os.ReadFile(framePath(version, name))
	require.NoError(t, err)
	return parseFrame(t, frame)
}
