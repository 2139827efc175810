package memnet_test

import (
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq/internal/broker/memnet"
)

func TestConnectionOnFakeTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network memnet.Network
		listener, err := network.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		client, err := network.Dial(t.Context(), "tcp", listener.Addr().String())
		require.NoError(t, err)
		server, err := listener.Accept()
		require.NoError(t, err)
		require.Equal(t, client.LocalAddr(), server.RemoteAddr())

		// A deadline reaches a read that is already waiting.
		time.AfterFunc(time.Second, func() { _ = client.SetReadDeadline(time.Now().Add(time.Second)) })
		_, err = client.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)

		// Writes are buffered up to a point, and survive the writer's close.
		require.NoError(t, client.SetWriteDeadline(time.Now().Add(time.Second)))
		written, err := client.Write(make([]byte, 8<<20))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.Positive(t, written)
		require.NoError(t, client.Close())
		read, err := io.ReadAll(server)
		require.NoError(t, err)
		require.Len(t, read, written)
		_, err = server.Write([]byte("x"))
		require.ErrorIs(t, err, io.ErrClosedPipe)

		require.NoError(t, listener.Close())
		_, err = listener.Accept()
		require.ErrorIs(t, err, net.ErrClosed)
		_, err = network.Dial(t.Context(), "tcp", listener.Addr().String())
		require.ErrorContains(t, err, "refused")
	})
}
