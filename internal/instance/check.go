package instance

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// probeGroup is the producer group that every Java client registers anyway.
const probeGroup = "CLIENT_INNER_PRODUCER"

// Check succeeds as soon as one master broker accepts a request. Sends steer
// around the others, so a client is of use without them.
func (i *Instance) Check(ctx context.Context) error {
	// A producer's heartbeat needs no permission but valid credentials. One without
	// any group would not do: 5.5 denies that even to an administrator.
	probe := protocol.Heartbeat{ClientID: i.ID, Producers: []protocol.ProducerData{{Group: probeGroup}}}.Command()
	cluster, err := i.ClusterInfo(ctx)
	if errors.Is(err, rocketmq.ErrUnsupported) { // a proxy, which is name server and broker in one
		_, err = i.CallNameServer(ctx, probe)
		return err
	}
	if err != nil {
		return err
	}
	var masters []string
	for _, broker := range cluster.Brokers {
		if addr := broker.Addrs[protocol.MasterID]; addr != "" {
			masters = append(masters, addr)
		}
	}
	if len(masters) == 0 {
		return fmt.Errorf("%w: the name server knows no master", rocketmq.ErrNoBroker)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var accepted atomic.Bool
	err = Each(masters, func(_ int, addr string) error {
		_, err := i.Call(ctx, addr, probe)
		if err == nil {
			accepted.Store(true)
			cancel()
		}
		return err
	})
	switch {
	case accepted.Load():
		return nil
	case errors.Is(err, rocketmq.ErrAccessDenied):
		return err
	}
	return fmt.Errorf("%w: %w", rocketmq.ErrNoBroker, err)
}
