package client

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// WithNameServers names the cluster's name servers as host:port. Each argument
// may itself be a list, separated by semicolons, commas or spaces.
func WithNameServers(addrs ...string) Option {
	return func(s *settings) error {
		parsed, err := parseNameServers(addrs...)
		if err == nil && len(parsed) == 0 {
			err = fmt.Errorf("%w: the list is empty", rocketmq.ErrNoNameServer)
		}
		s.Resolve = func(context.Context) ([]string, error) { return parsed, nil }
		return err
	}
}

func parseNameServers(lists ...string) (addrs []string, err error) {
	// A Chinese keyboard types the full-width separators.
	separates := func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(";,；，", c) }
	for entry := range strings.FieldsFuncSeq(strings.Join(lists, ";"), separates) {
		// Hosted clusters print their address with this scheme, and Java drops it too.
		addr, err := remoting.NormalizeAddr(strings.TrimPrefix(entry, "http://"))
		if err != nil {
			return nil, protocol.Invalid("name server", "%v", err)
		}
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs, nil
}
