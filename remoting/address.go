package remoting

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// NormalizeAddr checks a host:port address and returns it in the form that a
// dialer takes. An IPv6 host may come without brackets, as it does in routes.
func NormalizeAddr(addr string) (string, error) {
	colon := strings.LastIndexByte(addr, ':')
	if colon < 0 {
		return "", fmt.Errorf("address %q has no port", addr)
	}
	host, port := strings.TrimSuffix(strings.TrimPrefix(addr[:colon], "["), "]"), addr[colon+1:]
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", fmt.Errorf("address %q does not end in a port from 1 to 65535", addr)
	}
	if _, err := netip.ParseAddr(host); err != nil && (host == "" || strings.ContainsAny(host, ":/[]@ ")) {
		return "", fmt.Errorf("address %q is not host:port", addr)
	}
	return net.JoinHostPort(host, port), nil
}
