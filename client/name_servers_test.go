package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang/mock/gomock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/wiretest"
)

//go:generate mockgen -source name_servers.go -package client_test -destination mock_resolver_test.go

func nameServers(t *testing.T, options ...client.Option) ([]string, error) {
	c, err := client.New(options...)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return inside(t, c).NameServers(t.Context())
}

func TestListsAsPeopleWriteThem(t *testing.T) {
	for _, list := range [][]string{
		{"a:9876", "[::1]:9877"},
		{"a:9876;::1:9877"},
		{" a:9876 , [::1]:9877 ; "},
		{"a:9876\r\n[::1]:9877\r\n", ""},
		{"a：9876；[::1]:9877，"},
		{"\uFEFF\"a:9876;[::1]:9877\""},
		{"HTTP://a:9876/ http://[::1]:9877"},
		{"a:9876;::1:9877", "a:9876;[::1]:9877"},
	} {
		got, err := nameServers(t, client.WithNameServers(list...))
		require.NoError(t, err, list)
		assert.Equal(t, []string{"a:9876", "[::1]:9877"}, got, list)
	}
}

func TestBadListsNameTheCause(t *testing.T) {
	var many strings.Builder
	for port := range 257 {
		_, _ = fmt.Fprintf(&many, "a:%d;", port+1)
	}
	for list, cause := range map[string]string{
		"a:9876;b":                  `"b" has no port`,
		"a:98765":                   "port from 1 to 65535",
		"a:9876b:9876":              "not host:port",
		"https://a:9876":            "WithTLS",
		"http://a:8080/mq/nsaddr":   "WithNameServerEndpoint",
		"user:hidden-secret@a:9876": "not host:port",
		many.String():               "more than 256",
	} {
		_, err := nameServers(t, client.WithNameServers(list))
		require.ErrorIs(t, err, rocketmq.ErrInvalid, cause)
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "hidden")
	}
	_, err := nameServers(t, client.WithNameServers(" ; "))
	assert.ErrorIs(t, err, rocketmq.ErrNoNameServer)
}

func FuzzNameServerList(f *testing.F) {
	f.Add("a:9876; http://[::1]:9877/")
	f.Fuzz(func(t *testing.T, list string) {
		once, err := nameServers(t, client.WithNameServers(list))
		if err != nil {
			return
		}
		twice, err := nameServers(t, client.WithNameServers(once...))
		require.NoError(t, err)
		require.Equal(t, once, twice)
	})
}

func TestEnvironmentIsTheOnlyDefault(t *testing.T) {
	t.Setenv("NAMESRV_ADDR", "")
	_, err := nameServers(t)
	require.ErrorIs(t, err, rocketmq.ErrNoNameServer)
	require.ErrorContains(t, err, "NAMESRV_ADDR")

	t.Setenv("NAMESRV_ADDR", "a:1;b:2;")
	got, err := nameServers(t)
	require.NoError(t, err)
	assert.Equal(t, []string{"a:1", "b:2"}, got)
	got, err = nameServers(t, client.WithNameServers("c:3"))
	require.NoError(t, err)
	assert.Equal(t, []string{"c:3"}, got)
}

func TestResolver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, resolver := newCluster(t), NewMockResolver(gomock.NewController(t))
		c, down := k.client(client.WithResolver(resolver)), errors.New("the registry is down")
		expect := func() *gomock.Call { return resolver.EXPECT().Resolve(gomock.Any()) }

		expect().Return(nil, down)
		err := c.Check(t.Context())
		require.ErrorIs(t, err, rocketmq.ErrNoNameServer)
		require.ErrorIs(t, err, down)

		expect().Return([]string{" ns:1; "}, nil)
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() { assert.NoError(t, c.Check(t.Context()), "callers share one call") })
		}
		callers.Wait()

		// The last list outlives failures of every kind.
		gomock.InOrder(
			expect().Return(nil, down),
			expect().Return(nil, nil),
			expect().Return([]string{"no port"}, nil),
			expect().Do(func(context.Context) { panic("resolver") }),
			expect().DoAndReturn(func(ctx context.Context) ([]string, error) { <-ctx.Done(); return nil, ctx.Err() }),
			expect().Return([]string{"ns:1"}, nil),
		)
		for range 100 {
			time.Sleep(time.Second)
			start := time.Now()
			require.NoError(t, c.Check(t.Context()))
			require.Zero(t, time.Since(start))
		}
		require.Len(t, k.troubles, 5)
		require.ErrorIs(t, <-k.troubles, down)

		// When no name server answers, the resolver is asked before its time.
		k.Listen("moved:1", wiretest.Routes(t, "a:1"))
		k.ns.Handle(wiretest.Ignore)
		expect().Return([]string{"moved:1"}, nil)
		require.Error(t, c.Check(t.Context()))
		synctest.Wait()
		require.NoError(t, c.Check(t.Context()))
	})
}

func TestNameServerEndpoint(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, ok := map[string]string{
			"/nsaddr": "a:1;b:2\r\n", "/empty": "\n", "/page": "<html>Sign in</html>", "/huge": strings.Repeat("a:1;", 1<<16),
		}[r.URL.Path]
		if !ok || r.URL.Query().Get("token") != "hidden" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, answer)
	}))
	defer server.Close()
	ask := func(path string, httpClient *http.Client) ([]string, error) {
		return nameServers(t, client.WithNameServerEndpoint(" "+server.URL+path+"?token=hidden\n", httpClient))
	}

	got, err := ask("/nsaddr", server.Client())
	require.NoError(t, err)
	assert.Equal(t, []string{"a:1", "b:2"}, got)
	for path, cause := range map[string]string{"/absent": "404", "/empty": "found none", "/page": "invalid name server", "/huge": "longer than"} {
		_, err = ask(path, server.Client())
		require.ErrorIs(t, err, rocketmq.ErrNoNameServer)
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "hidden")
	}
	_, err = ask("/nsaddr", nil)
	require.ErrorContains(t, err, "certificate")
	assert.NotContains(t, err.Error(), "hidden")
}
