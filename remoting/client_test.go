package remoting_test

import (
	"context"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/wiretest"
	"github.com/rocketmq/rocketmq/remoting"
)

func newClient(t *testing.T, config remoting.Config) *remoting.Client {
	client := remoting.NewClient(config)
	t.Cleanup(client.Close)
	return client
}

func ping(t *testing.T, client *remoting.Client, addr string) error {
	_, err := client.Invoke(t.Context(), addr, &remoting.Command{})
	return err
}

// listen serves successes on a real socket, and returns its port.
func listen(t *testing.T, listener net.Listener) string {
	var work sync.WaitGroup
	work.Go(func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			defer remoting.NewConn(socket, "client", remoting.ConnConfig{Handler: func(conn *remoting.Conn, request *remoting.Command) {
				conn.Reply(request, &remoting.Command{})
			}}).Close()
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		work.Wait()
	})
	_, port, err := net.SplitHostPort(listener.Addr().String())
	require.NoError(t, err)
	return port
}

func TestCallersShareOneConnectionAndReplaceIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := wiretest.NewNetwork(t)
		client := newClient(t, remoting.Config{Dial: network.Dial})
		require.ErrorIs(t, ping(t, client, "a:1"), remoting.ErrNotSent)

		server := network.Listen("a:1", wiretest.Accept)
		for range 2 {
			var callers sync.WaitGroup
			for range 20 {
				callers.Go(func() { assert.NoError(t, ping(t, client, "a:1")) })
			}
			callers.Wait()
			assert.Len(t, server.Conns(), 1)
			server.HangUp()
			synctest.Wait()
		}
	})
}

func TestHostNameIsResolvedOnEachReconnect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := wiretest.NewNetwork(t)
		before, after := network.Listen("before:1", wiretest.Accept), network.Listen("after:1", wiretest.Accept)
		dns := map[string]string{"name.test:1": "before:1"}
		client := newClient(t, remoting.Config{Dial: func(ctx context.Context, kind, addr string) (net.Conn, error) {
			return network.Dial(ctx, kind, dns[addr])
		}})
		require.NoError(t, ping(t, client, "name.test:1"))
		dns["name.test:1"] = "after:1"
		before.HangUp()
		synctest.Wait()
		require.NoError(t, ping(t, client, "name.test:1"))
		assert.Len(t, after.Conns(), 1)
	})
}

func TestTroubleAtOneAddressLeavesOthersAlone(t *testing.T) {
	for name, trouble := range map[string]func(ctx context.Context, far net.Conn) error{
		"never connects":  func(ctx context.Context, _ net.Conn) error { <-ctx.Done(); return ctx.Err() },
		"stops reading":   func(context.Context, net.Conn) error { return nil },
		"oversize answer": func(_ context.Context, far net.Conn) error { go far.Write(badFrames["too large"]); return nil }, //nolint:errcheck // The client hangs up.
	} {
		synctest.Test(t, func(t *testing.T) {
			network := wiretest.NewNetwork(t)
			healthy := network.Listen("good:1", wiretest.Accept)
			client := newClient(t, remoting.Config{Dial: func(ctx context.Context, kind, addr string) (net.Conn, error) {
				if socket, err := network.Dial(ctx, kind, addr); err == nil {
					return socket, nil
				}
				near, far := net.Pipe()
				return near, trouble(ctx, far)
			}})
			start, failed := time.Now(), make(chan error)
			go func() { failed <- ping(t, client, "bad:1") }()
			synctest.Wait()
			require.NoError(t, ping(t, client, "good:1"), name)
			assert.Zero(t, time.Since(start), name)
			require.ErrorContains(t, <-failed, "bad:1", name)
			assert.Len(t, healthy.Conns(), 1, name)

			network.Listen("bad:1", wiretest.Accept)
			assert.NoError(t, ping(t, client, "bad:1"), name)
		})
	}
}

func TestCloseEndsCallsAndDials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := wiretest.NewNetwork(t)
		server := network.Listen("silent:1", wiretest.Ignore)
		client := newClient(t, remoting.Config{Dial: func(ctx context.Context, kind, addr string) (net.Conn, error) {
			if addr == "slow:1" {
				<-ctx.Done()
			}
			return network.Dial(ctx, kind, addr)
		}})
		outcomes := make(chan error)
		for _, addr := range []string{"silent:1", "slow:1"} {
			go func() { outcomes <- ping(t, client, addr) }()
		}
		synctest.Wait()
		client.Close()
		require.ErrorIs(t, <-outcomes, rocketmq.ErrClosed)
		require.ErrorIs(t, <-outcomes, rocketmq.ErrClosed)
		require.ErrorIs(t, ping(t, client, "silent:1"), rocketmq.ErrClosed)
		synctest.Wait()
		assert.Empty(t, server.Conns())
	})
}

func TestRealSockets(t *testing.T) {
	for listenOn, hosts := range map[string][]string{"127.0.0.1:0": {"127.0.0.1", "localhost"}, "[::1]:0": {"::1", "[::1]"}} {
		t.Run(listenOn, func(t *testing.T) {
			listener, err := net.Listen("tcp", listenOn)
			if err != nil && strings.HasPrefix(listenOn, "[") {
				t.Skip("no IPv6 loopback:", err)
			}
			require.NoError(t, err)
			port, client := listen(t, listener), newClient(t, remoting.Config{DialTimeout: time.Minute})
			for _, host := range hosts {
				assert.NoError(t, ping(t, client, host+":"+port))
			}
		})
	}
}

func TestNormalizeAddr(t *testing.T) {
	for addr, want := range map[string]string{
		"localhost:9876": "localhost:9876", "10.0.0.1:1": "10.0.0.1:1",
		"::1:10911": "[::1]:10911", "[::1]:10911": "[::1]:10911",
		"2001:db8:0:0:0:0:0:1:10911": "[2001:db8:0:0:0:0:0:1]:10911", "fe80::1%eth0:10911": "[fe80::1%eth0]:10911",
		"": "", "host": "", "host:": "", ":9876": "", "host:0": "", "host:65536": "", "host:-1": "", "::1": "", "[::1]": "",
		"tcp://host:1": "", "a b:1": "", "a:1:2": "",
	} {
		got, err := remoting.NormalizeAddr(addr)
		assert.Equal(t, want, got, addr)
		assert.Equal(t, want == "", err != nil, addr)
	}
}

func FuzzNormalizeAddr(f *testing.F) {
	f.Add("::1:10911")
	f.Add("host:9876")
	f.Fuzz(func(t *testing.T, addr string) {
		once, err := remoting.NormalizeAddr(addr)
		if err != nil {
			return
		}
		_, _, err = net.SplitHostPort(once)
		require.NoError(t, err)
		twice, err := remoting.NormalizeAddr(once)
		require.NoError(t, err)
		require.Equal(t, once, twice)
	})
}
