package realcluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"
)

// Ports come in blocks, since a broker also listens 2 below and 1 above its port. They lie below the ephemeral
// range, so that no outgoing connection takes the port of a server that is down for a restart.
const (
	firstPort  = 20000
	blockSize  = 4
	blockCount = 1000
)

// reservePort finds a free port with free side ports. A file lock keeps other clusters, in any process, off them
// until release is called.
func reservePort() (port int, release func() error, err error) {
	dir, err := cacheDir("ports")
	if err != nil {
		return 0, nil, err
	}
	for _, block := range rand.Perm(blockCount) {
		base := firstPort + block*blockSize
		lock := flock.New(filepath.Join(dir, strconv.Itoa(base)))
		locked, err := lock.TryLock()
		if err != nil {
			return 0, nil, err
		}
		if !locked {
			continue
		}
		if checkFree(base, base+2, base+3) == nil {
			return base + 2, lock.Unlock, nil
		}
		if err := lock.Unlock(); err != nil {
			return 0, nil, err
		}
	}
	return 0, nil, errors.New("realcluster: no free port")
}

func checkFree(ports ...int) error {
	for _, port := range ports {
		listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
		if err != nil {
			return fmt.Errorf("realcluster: port %d is not available: %w", port, err)
		}
		if err := listener.Close(); err != nil {
			return err
		}
	}
	return nil
}
