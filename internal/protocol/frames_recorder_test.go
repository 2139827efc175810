//go:build real

package protocol_test

import (
	"encoding/binary"
	"flag"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/realcluster"
	"github.com/rocketmq/rocketmq/remoting"
)

var record = flag.Bool("record", false, "rewrite testdata/frames from real clusters")

// tap is a bare connection that keeps the bytes of the frames it reads.
type tap struct {
	t       *testing.T
	version string
	socket  net.Conn
}

func newTap(t *testing.T, version, addr string) tap {
	socket, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	require.NoError(t, socket.SetDeadline(time.Now().Add(5*time.Minute)))
	return tap{t, version, socket}
}

// await saves the next frame that is wanted under name, if there is a name.
func (p tap) await(name string, wanted func(*remoting.Command) bool) *remoting.Command {
	for {
		frame := make([]byte, 4)
		_, err := io.ReadFull(p.socket, frame)
		require.NoError(p.t, err)
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		_, err = io.ReadFull(p.socket, frame[4:])
		require.NoError(p.t, err)
		command := parseFrame(p.t, frame)
		if !wanted(command) {
			continue
		}
		if path := framePath(p.version, name); name != "" {
			require.NoError(p.t, os.MkdirAll(filepath.Dir(path), 0o750))
			require.NoError(p.t, os.WriteFile(path, frame, 0o600))
		}
		return command
	}
}

func (p tap) awaitRequest(name string, code int32) {
	p.await(name, func(c *remoting.Command) bool { return !c.IsResponse() && c.Code == code })
}

func (p tap) ask(name string, request *remoting.Command) *remoting.Command {
	frame, err := remoting.AppendFrame(nil, request)
	require.NoError(p.t, err)
	_, err = p.socket.Write(frame)
	require.NoError(p.t, err)
	return p.await(name, (*remoting.Command).IsResponse)
}

func command(code int32, pairs ...string) *remoting.Command {
	c := &remoting.Command{Code: code}
	for i := 0; i < len(pairs); i += 2 {
		c.Fields.Add(pairs[i], pairs[i+1])
	}
	return c
}

func TestRecordFrames(t *testing.T) {
	if !*record {
		t.Skip("needs -record")
	}
	for _, version := range versions {
		t.Run(version, func(t *testing.T) { recordFrames(t, version) })
	}
}

func recordFrames(t *testing.T, version string) {
	ctx := t.Context()
	cluster, err := realcluster.Start(ctx, realcluster.Config{
		Version: realcluster.Version(version), Brokers: 1,
		Settings: map[string]string{"useServerSideResetOffset": "false"}, // so that 5.x pushes resets too
	})
	require.NoError(t, err)
	defer func() { assert.NoError(t, cluster.Close()) }()
	nameServer := newTap(t, version, cluster.NameServers()[0])
	broker := newTap(t, version, cluster.Brokers()[0].Addr())
	member := newTap(t, version, cluster.Brokers()[0].Addr())
	q := framesQueue

	broker.ask("", command(protocol.ReqCreateTopic, "topic", q.Topic, "defaultTopic", protocol.TemplateTopic,
		"readQueueNums", "2", "writeQueueNums", "1", "perm", "6", "topicFilterType", "SINGLE_TAG", "order", "false"))
	for nameServer.ask("route", protocol.RouteRequest(q.Topic)).Code != 0 {
		time.Sleep(50 * time.Millisecond)
	}
	oldClient := protocol.RouteRequest(q.Topic)
	oldClient.Version = 317
	nameServer.ask("route-bare-keys", oldClient)
	nameServer.ask("route-missing", protocol.RouteRequest("absent"))
	nameServer.ask("cluster-info", protocol.ClusterInfoRequest())

	peer, err := cluster.Peer(ctx)
	require.NoError(t, err)
	for _, codec := range []realcluster.Codec{realcluster.Zlib, realcluster.LZ4, realcluster.Zstd} {
		_, err = peer.Send(ctx, realcluster.Message{
			Topic: q.Topic, Tag: framesTag, Keys: []string{"k1", "键"}, Properties: map[string]string{"城市": framesCity},
			Flag: 7, Body: framesBody, Codec: codec,
		})
		require.NoError(t, err)
	}
	send := protocol.Send{Group: "recorder", Queue: q, BornAt: time.Now(), Body: []byte("你好")}
	broker.ask("send", send.Command())
	for broker.ask("max-offset", protocol.MaxOffsetRequest(q)).Fields.Get("offset") != "4" {
		time.Sleep(50 * time.Millisecond)
	}

	all := protocol.Subscription{Topic: q.Topic, Expression: "*", Type: protocol.ExpressionTag, Version: 1}
	heartbeat := protocol.Heartbeat{ClientID: framesID, Consumers: []protocol.ConsumerData{{
		Group: framesGroup, Type: protocol.ConsumePush, Model: protocol.ModelClustering, From: protocol.FromFirstOffset,
		Subscriptions: []protocol.Subscription{all},
	}}}
	member.ask("heartbeat", heartbeat.Command())
	broker.ask("members", protocol.MembersRequest(framesGroup))
	broker.ask("lock", protocol.LockRequest(protocol.ReqLock, framesGroup, framesID, []rocketmq.Queue{q}))

	for name, offset := range map[string]int64{"pull": 0, "pull-nothing-new": 4, "pull-offset-moved": 99} {
		broker.ask(name, protocol.Pull{Group: framesGroup, Queue: q, Offset: offset, Count: 32, Subscription: &all}.Command())
	}
	broker.ask("", protocol.UpdateOffsetRequest(framesGroup, q, 3))
	broker.ask("consume-stats", command(protocol.ReqConsumeStats, "consumerGroup", framesGroup, "topic", q.Topic))
	unknown := command(9999)
	unknown.Encoding = remoting.JSON
	broker.ask("unsupported", unknown)

	broker.ask("", command(protocol.ReqResetOffsets, "topic", q.Topic, "group", framesGroup, "timestamp", "1", "isForce", "true"))
	member.awaitRequest("push-reset-offsets", protocol.ReqPushResetOffsets)
	heartbeat.ClientID += "-2"
	broker.ask("", heartbeat.Command())
	member.awaitRequest("push-members-changed", protocol.ReqMembersChanged)
}
