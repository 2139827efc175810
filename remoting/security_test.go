package remoting_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq/remoting"
)

func TestSignature(t *testing.T) {
	// RFC 2202's second case, with its text spread over values in key order and the body.
	request := &remoting.Command{Body: []byte("nothing?")}
	request.Fields.Add("b", "for ")
	request.Fields.Add("a", "want ")
	remoting.Credentials{AccessKey: "what do ", SecretKey: "Jefe", SecurityToken: "ya "}.Sign(request)
	assert.Equal(t, map[string]string{
		"a": "want ", "b": "for ", "AccessKey": "what do ", "SecurityToken": "ya ", "Signature": "7/zfauXrL6LSdBbV8YTfnCWafHk=",
	}, fieldsOf(request))
	assert.Equal(t, request.Fields.Get("Signature"), remoting.Signature(request, "Jefe"))
}

func TestPrepareWorksOnACopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failure error
		conn, far := connect(t, remoting.ConnConfig{Prepare: func(request *remoting.Command) error {
			remoting.Credentials{AccessKey: "key", SecretKey: "secret"}.Sign(request)
			return failure
		}})
		request := &remoting.Command{}
		request.Fields.Add("topic", "orders")
		require.NoError(t, conn.Go(request, time.Second, func(*remoting.Command, error) {}))
		assert.Equal(t, "key", far.read().Fields.Get("AccessKey"))
		assert.Equal(t, map[string]string{"topic": "orders"}, fieldsOf(request))

		failure = errors.New("cannot sign")
		_, err := conn.Invoke(t.Context(), request)
		require.ErrorIs(t, err, failure)
		assert.ErrorIs(t, err, remoting.ErrNotSent)
	})
}

func TestSecretsAreNeverPrinted(t *testing.T) {
	c := remoting.Credentials{AccessKey: "alice", SecretKey: "hidden-key", SecurityToken: "hidden-token"}
	var out bytes.Buffer
	for _, value := range []any{c, &c, []remoting.Credentials{c}, struct{ C remoting.Credentials }{c}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
			_, _ = fmt.Fprintf(&out, verb, value)
		}
		require.NoError(t, json.NewEncoder(&out).Encode(value))
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "c", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "c", value)
		(&logrus.Logger{Out: &out, Formatter: &logrus.JSONFormatter{}, Level: logrus.InfoLevel}).WithField("c", value).Info()
	}
	assert.Contains(t, out.String(), "alice")
	assert.NotContains(t, out.String(), "hidden")
}

// selfSigned returns a certificate for localhost, and a pool that trusts it.
func selfSigned(t *testing.T) ([]tls.Certificate, *x509.CertPool) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(leaf)
	return []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, pool
}

func TestTLS(t *testing.T) {
	certificate, pool := selfSigned(t)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: certificate, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert})
	require.NoError(t, err)
	port := listen(t, listener)
	try := func(host string, config *tls.Config) error {
		return ping(t, newClient(t, remoting.Config{TLS: config, DialTimeout: time.Minute}), host+":"+port)
	}

	require.NoError(t, try("localhost", &tls.Config{RootCAs: pool, Certificates: certificate}))
	require.NoError(t, try("127.0.0.1", &tls.Config{RootCAs: pool, Certificates: certificate, ServerName: "localhost"}))
	require.ErrorAs(t, try("localhost", &tls.Config{Certificates: certificate}), new(x509.UnknownAuthorityError))
	require.ErrorAs(t, try("127.0.0.1", &tls.Config{RootCAs: pool, Certificates: certificate}), new(x509.HostnameError))
	require.ErrorIs(t, try("localhost", &tls.Config{RootCAs: pool}), remoting.ErrConnLost, "no client certificate")
	require.ErrorIs(t, try("localhost", nil), remoting.ErrConnLost, "plain text")
}

func TestTLSPeerThatStopsReadingDelaysNoClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		certificate, pool := selfSigned(t)
		near, far := net.Pipe()
		go func() {
			assert.NoError(t, tls.Server(far, &tls.Config{Certificates: certificate, SessionTicketsDisabled: true}).Handshake())
		}()
		client := newClient(t, remoting.Config{
			TLS:  &tls.Config{RootCAs: pool},
			Dial: func(context.Context, string, string) (net.Conn, error) { return near, nil },
		})
		_, err := client.Conn(t.Context(), "localhost:1")
		require.NoError(t, err)
		start := time.Now()
		client.Close()
		assert.Zero(t, time.Since(start))
	})
}
