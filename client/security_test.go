package client_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/wiretest"
	"github.com/rocketmq/rocketmq/remoting"
)

// demand accepts only requests that are signed with secret.
func demand(secret string) wiretest.Handler {
	return func(request *remoting.Command) *remoting.Command {
		if request.Fields.Get("Signature") != remoting.Signature(request, secret) {
			return remoting.NewResponse(rocketmq.CodeNoPermission, "check signature failed")
		}
		return &remoting.Command{}
	}
}

func TestSignatureCoversTheNamespaceFields(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newCluster(t)
		k.broker.Handle(demand(" secret"))
		c := k.client(client.WithCredentials("key\n", " secret\r\n"), client.WithNamespaceV2("tenant"))
		require.NoError(t, c.Check(t.Context()))
		for _, request := range append(k.ns.Requests(protocol.ReqClusterInfo), k.broker.Requests(protocol.ReqHeartbeat)[0]) {
			assert.Equal(t, "key", request.Fields.Get("AccessKey"))
			assert.Equal(t, "tenant", request.Fields.Get("ns"))
			assert.True(t, request.Fields.Bool("nsd"))
		}
		assert.NotContains(t, fmt.Sprintf("%v %+v %#v", c, c, *c), "secret")
	})
}

// vault is a provider of credentials that takes its time.
type vault struct {
	secret  atomic.String
	failure atomic.Error
	calls   atomic.Int32
	delay   time.Duration
	life    time.Duration
}

func (v *vault) provide(ctx context.Context) (client.Credentials, error) {
	v.calls.Inc()
	select {
	case <-time.After(v.delay):
	case <-ctx.Done():
		return client.Credentials{}, ctx.Err()
	}
	credentials := client.Credentials{AccessKey: "key", SecretKey: v.secret.Load(), SecurityToken: "token"}
	if v.life != 0 {
		credentials.Expires = time.Now().Add(v.life)
	}
	return credentials, v.failure.Load()
}

func TestProviderIsWaitedForOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, v := newCluster(t), &vault{delay: 10 * time.Second}
		k.broker.Handle(demand("secret"))
		c, sealed := k.client(client.WithCredentialsProvider(v.provide)), errors.New("sealed")

		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, c.Check(impatient), context.DeadlineExceeded)
		require.ErrorIs(t, c.Check(t.Context()), rocketmq.ErrInvalid, "the secret is empty")
		v.failure.Store(sealed)
		require.ErrorIs(t, c.Check(t.Context()), sealed)
		v.failure.Store(nil)
		v.secret.Store("secret")
		require.NoError(t, c.Check(t.Context()))
		assert.EqualValues(t, 3, v.calls.Load())
		assert.Equal(t, "token", k.broker.Requests(protocol.ReqHeartbeat)[0].Fields.Get("SecurityToken"))

		v.failure.Store(sealed)
		for range 100 {
			time.Sleep(time.Second)
			start := time.Now()
			require.NoError(t, c.Check(t.Context()))
			require.Zero(t, time.Since(start))
		}
		assert.ErrorIs(t, <-k.troubles, sealed)
	})
}

func TestProviderIsCalledOnSchedule(t *testing.T) {
	for life, want := range map[time.Duration]int32{0: 11, time.Hour: 11, 20 * time.Second: 61, -time.Hour: 601} {
		synctest.Test(t, func(t *testing.T) {
			v := &vault{life: life}
			v.secret.Store("secret")
			c := newCluster(t).client(client.WithCredentialsProvider(v.provide))
			for range 100 {
				require.NoError(t, c.Check(t.Context()))
			}
			time.Sleep(10*time.Minute + time.Millisecond)
			assert.Equal(t, want, v.calls.Load(), life)
		})
	}
}

func TestRefusalRenewsCredentials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, v := newCluster(t), new(vault)
		v.secret.Store("old")
		k.broker.Handle(demand("new"))
		c := k.client(client.WithCredentialsProvider(v.provide))
		for range 500 {
			require.ErrorIs(t, c.Check(t.Context()), rocketmq.ErrAccessDenied)
			time.Sleep(10 * time.Millisecond)
		}
		assert.LessOrEqual(t, v.calls.Load(), int32(6))

		time.Sleep(5 * time.Second)
		v.secret.Store("new")
		require.ErrorIs(t, c.Check(t.Context()), rocketmq.ErrAccessDenied)
		synctest.Wait()
		assert.NoError(t, c.Check(t.Context()))
	})
}
