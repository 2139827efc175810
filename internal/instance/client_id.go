package instance

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"os"
)

// newClientID returns ip@name#random. Containers often share an address and a
// process id, and members with equal ids would leave queues without an owner.
func newClientID(name string) string {
	if name == "" {
		name = fmt.Sprint(os.Getpid())
	}
	return fmt.Sprintf("%s@%s#%s", LocalIP(), name, rand.Text()[:12])
}

// LocalIP returns an IPv4 address of this machine, for use in ids.
func LocalIP() netip.Addr {
	addrs, _ := net.InterfaceAddrs()
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && prefix.Addr().Is4() && prefix.Addr().IsGlobalUnicast() {
			return prefix.Addr()
		}
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}
