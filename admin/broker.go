package admin

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

// Broker is a master and its replicas, as the name server knows them.
type Broker struct {
	Name, Cluster string
	// Master is an address, or empty while only replicas are up.
	Master string
	// Replicas holds addresses by broker id.
	Replicas map[int64]string
}

// BrokerStatus is what a master says about itself.
type BrokerStatus struct {
	// Version is the release, such as "5.5.1".
	Version   string
	StartedAt time.Time
	// Stats holds all the figures that mqadmin's brokerStatus prints.
	Stats map[string]string
}

// ListBrokers returns the brokers that are registered at the name server, in
// name order. One that is down is missing.
func (a *Admin) ListBrokers(ctx context.Context) ([]Broker, error) {
	c, err := a.open()
	if err != nil {
		return nil, err
	}
	all, err := c.allBrokers(ctx)
	var brokers []Broker
	for _, b := range all {
		replicas := maps.Clone(b.Addrs)
		delete(replicas, protocol.MasterID)
		brokers = append(brokers, Broker{Name: b.Name, Cluster: b.Cluster, Master: b.Addrs[protocol.MasterID], Replicas: replicas})
	}
	return brokers, err
}

const firstSampleWait = 5 * time.Second

// DescribeBroker asks the master of the named broker for its status.
func (a *Admin) DescribeBroker(ctx context.Context, broker string) (BrokerStatus, error) {
	c, err := a.open()
	if err != nil {
		return BrokerStatus{}, err
	}
	chosen, err := c.brokers(ctx, OnBrokers(broker))
	if err != nil {
		return BrokerStatus{}, err
	}
	var runtime protocol.BrokerRuntime
	// 4.9 fails on this request until it has taken its first sample, a second after it starts.
	for since := time.Now(); ; {
		runtime, err = ask[protocol.BrokerRuntime](ctx, master{c, chosen[0]}, &remoting.Command{Code: protocol.ReqBrokerRuntime})
		unsampled := err != nil && strings.Contains(err.Error(), "NoSuchElementException")
		if !unsampled || time.Since(since) > firstSampleWait || !instance.Sleep(ctx, firstSampleWait/50) {
			break
		}
	}
	if err != nil {
		return BrokerStatus{}, fmt.Errorf("admin: describe broker %s: %w", broker, err)
	}
	status := BrokerStatus{
		Version: strings.ReplaceAll(strings.TrimPrefix(runtime.Table["brokerVersionDesc"], "V"), "_", "."),
		Stats:   runtime.Table,
	}
	if boot, err := strconv.ParseInt(runtime.Table["bootTimestamp"], 10, 64); err == nil {
		status.StartedAt = time.UnixMilli(boot)
	}
	return status, nil
}
