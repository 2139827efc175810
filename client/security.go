package client

import (
	"context"
	"crypto/tls"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// Credentials identify a client to a cluster that has ACL switched on. Printing
// or logging them shows the access key alone.
type Credentials = remoting.Credentials

// WithNamespace prefixes every topic and group with namespace and "%" at the
// cluster. The application never sees the prefix.
func WithNamespace(namespace string) Option {
	return func(s *settings) error {
		s.Namespace = protocol.Namespace(strings.TrimSpace(namespace))
		return s.Namespace.Check()
	}
}

// WithNamespaceV2 leaves names as they are and sends namespace beside them in
// every request, like Java's setNamespaceV2. It is for hosted RocketMQ 5 services
// that ask for it: Apache's own brokers accept the field and separate nothing by it.
func WithNamespaceV2(namespace string) Option {
	return func(s *settings) error {
		s.Tenant = strings.TrimSpace(namespace)
		return protocol.Namespace(s.Tenant).Check()
	}
}

// WithCredentials signs every request, for a cluster that has ACL switched on.
// With ACL 2.0 they are a user's name and password.
func WithCredentials(accessKey, secretKey string) Option {
	return func(s *settings) error {
		credentials, err := cleanCredentials(Credentials{AccessKey: accessKey, SecretKey: secretKey})
		s.Credentials = func(context.Context) (Credentials, error) { return credentials, nil }
		return err
	}
}

// WithCredentialsProvider signs every request with credentials that carry a
// token or change over time.
//
// provider is never called per request. It is called on first use, which waits
// for it and returns its error, and from then on in the background: every
// minute, halfway to [Credentials.Expires] if that is sooner, and after a server
// has denied access. Calls come one at a time, at least 1 s apart, with a context
// that ends after 30 s. If one fails, the error hook is told and the last
// credentials stay in use.
func WithCredentialsProvider(provider func(ctx context.Context) (Credentials, error)) Option {
	return func(s *settings) error {
		if provider == nil {
			return protocol.Invalid("WithCredentialsProvider", "the function is nil")
		}
		s.Credentials = func(ctx context.Context) (Credentials, error) {
			credentials, err := provider(ctx)
			if err != nil {
				return Credentials{}, err
			}
			return cleanCredentials(credentials)
		}
		return nil
	}
}

// cleanCredentials drops the line end that a secret read from a file comes with.
// Spaces stay, since a password may have them.
func cleanCredentials(c Credentials) (Credentials, error) {
	for _, part := range []*string{&c.AccessKey, &c.SecretKey, &c.SecurityToken} {
		*part = strings.TrimRight(*part, "\r\n")
		if !utf8.ValidString(*part) || strings.ContainsFunc(*part, unicode.IsControl) {
			return Credentials{}, protocol.Invalid("credentials", "they contain a control character or are not UTF-8")
		}
	}
	if c.AccessKey == "" || c.SecretKey == "" {
		return Credentials{}, protocol.Invalid("credentials", "the access key or the secret key is empty")
	}
	return c, nil
}

// WithTLS secures every connection with config, which is copied. Certificates
// are verified against the host that is dialled unless config says otherwise.
// For mutual TLS, give config a client certificate.
func WithTLS(config *tls.Config) Option {
	return func(s *settings) error {
		if s.TLS = config.Clone(); config == nil {
			return protocol.Invalid("WithTLS", "the configuration is nil")
		}
		return nil
	}
}
