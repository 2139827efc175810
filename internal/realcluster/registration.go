package realcluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"
)

// checkRegistered fails unless every name server that is up lists every broker that is up. It prompts a
// broker that is missing.
func (c *Cluster) checkRegistered(ctx context.Context) error {
	brokers := slices.Concat(c.masters, present(c.replica))
	for _, nameServer := range c.nameServers {
		if !nameServer.up() {
			continue
		}
		info, err := c.clusterInfo(ctx, nameServer.Addr())
		if err != nil {
			return fmt.Errorf("ask %s for its brokers: %w", nameServer.name, err)
		}
		for _, broker := range brokers {
			if broker.up() && !bytes.Contains(info, []byte(strconv.Quote(broker.Addr()))) {
				return errors.Join(fmt.Errorf("%s is not registered at %s", broker.name, nameServer.name), broker.Prompt())
			}
		}
	}
	return nil
}

// clusterInfo returns a name server's raw answer to GET_BROKER_CLUSTER_INFO. It builds the one frame by hand, so
// that the judge of the library does not depend on the library.
func (c *Cluster) clusterInfo(ctx context.Context, addr string) ([]byte, error) {
	const (
		header  = `{"code":106,"language":"GO","version":0,"opaque":1,"flag":0}`
		timeout = 5 * time.Second
	)
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	if cfg := c.TLSConfig(); cfg != nil {
		cfg.ServerName = loopback
		conn = tls.Client(conn, cfg)
	}
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return nil, err
	}
	frame := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(header)))
	if _, err := conn.Write(append(frame, header...)); err != nil {
		return nil, err
	}
	var length uint32
	if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(conn, int64(length)))
}
