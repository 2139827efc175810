package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	// maxNameServers is far above any real cluster's handful.
	maxNameServers = 256
	// maxEndpointAnswer has room for that many of the longest host names.
	maxEndpointAnswer = 128 << 10
)

// Resolver finds a cluster's name servers, in a service registry for instance.
type Resolver interface {
	// Resolve returns addresses in any form that [WithNameServers] takes.
	Resolve(ctx context.Context) ([]string, error)
}

// ResolverFunc makes a function a [Resolver].
type ResolverFunc func(ctx context.Context) ([]string, error)

// Resolve calls f.
func (f ResolverFunc) Resolve(ctx context.Context) ([]string, error) { return f(ctx) }

// WithNameServers names the cluster's name servers as host:port. Each argument
// may itself be a list, separated by semicolons, commas or spaces.
func WithNameServers(addrs ...string) Option {
	return func(s *settings) error {
		parsed, err := parseNameServers(addrs)
		if err == nil && len(parsed) == 0 {
			err = fmt.Errorf("%w: the list is empty", rocketmq.ErrNoNameServer)
		}
		s.Resolve = func(context.Context) ([]string, error) { return parsed, nil }
		return err
	}
}

// WithResolver gets the name servers from resolver.
//
// It is called on first use, which waits for it and returns its error, and from
// then on in the background: at the route interval, and when no name server
// answers. Calls come one at a time, at least 1 s apart, with a context that ends
// after 30 s. If one fails or finds nothing, the error hook is told and the last
// list stays in use.
func WithResolver(resolver Resolver) Option {
	return func(s *settings) error {
		if f, ok := resolver.(ResolverFunc); resolver == nil || ok && f == nil {
			return protocol.Invalid("WithResolver", "the resolver is nil")
		}
		s.Resolve = func(ctx context.Context) ([]string, error) {
			addrs, err := resolver.Resolve(ctx)
			if err != nil {
				return nil, err
			}
			return parseNameServers(addrs)
		}
		return nil
	}
}

// WithNameServerEndpoint gets the name servers from an HTTP or HTTPS address
// that answers a GET with their list, as Java's address server does. It is asked
// as often as a [Resolver], through httpClient, or [http.DefaultClient] if that is nil.
func WithNameServerEndpoint(endpoint string, httpClient *http.Client) Option {
	return func(s *settings) error {
		target, err := url.Parse(strings.TrimSpace(endpoint))
		if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
			// The text is not repeated, since it may hold a password.
			return protocol.Invalid("WithNameServerEndpoint", "the address is not of the form http://host/path or https://host/path")
		}
		resolver := httpResolver{target, httpClient}
		if httpClient == nil {
			resolver.client = http.DefaultClient
		}
		return WithResolver(resolver)(s)
	}
}

type httpResolver struct {
	target *url.URL
	client *http.Client
}

func (r httpResolver) Resolve(ctx context.Context) ([]string, error) {
	list, err := r.get(ctx)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // its text shows the query, which may hold a token
	}
	if err != nil {
		return nil, fmt.Errorf("asking %s://%s%s: %w", r.target.Scheme, r.target.Host, r.target.Path, err)
	}
	return []string{list}, nil
}

func (r httpResolver) get(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.target.String(), nil)
	if err != nil {
		return "", err
	}
	request.Close = true // an idle connection would outlive the client
	answer, err := r.client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = answer.Body.Close() }()
	if answer.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the status is %s", answer.Status)
	}
	list, err := io.ReadAll(io.LimitReader(answer.Body, maxEndpointAnswer+1))
	if len(list) > maxEndpointAnswer {
		return "", fmt.Errorf("the answer is longer than %d bytes", maxEndpointAnswer)
	}
	return string(list), err
}

func parseNameServers(lists []string) (addrs []string, err error) {
	// A Chinese keyboard types the full-width forms, an env file may keep its
	// quotes, and a saved file may start with a byte order mark.
	separates := func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(";,；，\"'\uFEFF", c) }
	for entry := range strings.FieldsFuncSeq(strings.ReplaceAll(strings.Join(lists, ";"), "：", ":"), separates) {
		// Hosted clusters print their address with this scheme, and Java drops it too.
		if scheme, rest, ok := strings.Cut(entry, "://"); ok && strings.EqualFold(scheme, "http") {
			entry = strings.TrimSuffix(rest, "/")
		}
		if strings.ContainsAny(entry, "/@") {
			return nil, protocol.Invalid("name server", "an entry is a URL or markup, not host:port; "+
				"TLS is set by WithTLS, and an address server by WithNameServerEndpoint")
		}
		addr, err := remoting.NormalizeAddr(entry)
		if err != nil {
			return nil, protocol.Invalid("name server", "%v", err)
		}
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
		if len(addrs) > maxNameServers {
			return nil, protocol.Invalid("name server", "the list has more than %d addresses", maxNameServers)
		}
	}
	return addrs, nil
}
