package client

import (
	"crypto/tls"
	"strings"

	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// WithNamespace prefixes every topic and group with namespace and "%" at the
// cluster. The application never sees the prefix.
func WithNamespace(namespace string) Option {
	return func(s *settings) error {
		s.Namespace = protocol.Namespace(strings.TrimSpace(namespace))
		return s.Namespace.Check()
	}
}

// WithCredentials signs every request, for a cluster that has ACL switched on.
// With ACL 2.0 they are a user's name and password.
func WithCredentials(accessKey, secretKey string) Option {
	return func(s *settings) error {
		if accessKey == "" || secretKey == "" {
			return protocol.Invalid("WithCredentials", "the access key or the secret key is empty")
		}
		s.credentials = &remoting.Credentials{AccessKey: accessKey, SecretKey: secretKey}
		return nil
	}
}

// WithTLS secures every connection with config, which is copied. Certificates
// are verified against the host that is dialled unless config says otherwise.
func WithTLS(config *tls.Config) Option {
	return func(s *settings) error {
		if s.TLS = config.Clone(); config == nil {
			return protocol.Invalid("WithTLS", "the configuration is nil")
		}
		return nil
	}
}

// prepare returns what every request goes through before it is sent, or nil.
func (s *settings) prepare() func(*remoting.Command) error {
	if s.credentials == nil {
		return nil
	}
	return func(request *remoting.Command) error {
		s.credentials.Sign(request)
		return nil
	}
}
