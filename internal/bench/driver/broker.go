package driver

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/bench/connect"
	"github.com/rocketmq/rocketmq/internal/bench/job"
	"github.com/rocketmq/rocketmq/internal/bench/suite"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/realcluster"
	"github.com/rocketmq/rocketmq/remoting"
)

const (
	pollInterval = 20 * time.Millisecond
	// settleTimeout covers indexing the largest backlog on a busy machine.
	settleTimeout = 2 * time.Minute
)

// broker is the driver's own view of the one broker that is measured.
type broker struct {
	access  job.Access
	version string
	client  *client.Client
	admin   *admin.Admin
	// logEnd is the size of the commit log when the broker last settled.
	logEnd int64
}

func accessTo(cluster *realcluster.Cluster, security suite.Security) job.Access {
	access := job.Access{NameServer: cluster.NameServers()[0], AuthorityFile: cluster.AuthorityFile()}
	if security == suite.ACL {
		access.AccessKey, access.SecretKey = realcluster.AccessKey, realcluster.SecretKey
	}
	return access
}

// runningCluster wraps the cluster that NAMESRV_ADDR names, with the jars of its own major version.
func runningCluster(ctx context.Context) (*realcluster.Cluster, error) {
	b, err := openBroker(ctx, job.Access{NameServer: os.Getenv("NAMESRV_ADDR")})
	if err != nil {
		return nil, err
	}
	defer b.close()
	if b.isV5() {
		return realcluster.FromEnv(ctx, realcluster.V5)
	}
	return realcluster.FromEnv(ctx, realcluster.V4)
}

// openBroker finds the cluster's first broker.
func openBroker(ctx context.Context, access job.Access) (_ *broker, err error) {
	b := &broker{access: access}
	if b.client, err = connect.Client(access); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			b.close()
		}
	}()
	b.admin = admin.New(b.client)
	brokers, err := b.admin.ListBrokers(ctx)
	if err != nil {
		return nil, err
	}
	if len(brokers) == 0 {
		return nil, fmt.Errorf("no broker is registered at %s", access.NameServer)
	}
	b.access.Broker, b.access.BrokerAddr = brokers[0].Name, brokers[0].Master
	return b, b.settle(ctx)
}

func (b *broker) close() { b.client.Close() }

func (b *broker) isV5() bool { return !strings.HasPrefix(b.version, "4.") }

// settle waits until the broker has indexed all that it stored, and flushed all but the last pages.
func (b *broker) settle(ctx context.Context) error {
	err := await(ctx, settleTimeout, func() (bool, error) {
		status, err := b.admin.DescribeBroker(ctx, b.access.Broker)
		if errors.Is(err, context.DeadlineExceeded) { // a broker that is catching up can be slow to answer
			return false, nil
		} else if err != nil {
			return false, err
		}
		b.version = status.Version
		b.logEnd, err = strconv.ParseInt(status.Stats["commitLogMaxOffset"], 10, 64)
		unflushed := status.Stats["remainHowManyDataToFlush"]
		return status.Stats["dispatchBehindBytes"] == "0" && !strings.ContainsAny(unflushed, "MG"), err
	})
	if err != nil {
		return fmt.Errorf("wait for the broker to settle: %w", err)
	}
	return nil
}

func await(ctx context.Context, timeout time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// createTopics returns the topics of a workload. Workloads with the same messages share a backlog, also from one
// benchmark to the next.
func (b *broker) createTopics(ctx context.Context, w suite.Workload) (topics []string, _ error) {
	use := "backlog"
	if w.Kind.Sends() {
		use = "send"
	}
	for i := range w.Topics {
		topic := fmt.Sprintf("bench-%s-b%d-q%d-k%d-s%d-%dof%d", use, w.Size, w.Queues, w.Keys, w.Stride, i+1, w.Topics)
		if err := b.admin.CreateTopic(ctx, topic, admin.WithQueues(w.Queues), admin.OnBrokers(b.access.Broker)); err != nil {
			return nil, err
		}
		topics = append(topics, topic)
	}
	return topics, nil
}

// ranges returns the offsets of every queue, topic by topic.
func (b *broker) ranges(ctx context.Context, topics []string) (all []admin.QueueRange, _ error) {
	for _, topic := range topics {
		ranges, err := b.admin.Offsets(ctx, topic)
		if err != nil {
			return nil, err
		}
		all = append(all, ranges...)
	}
	return all, nil
}

// awaitStored checks that the topics have grown by exactly count messages. A transaction's commit has no answer, so
// its message may be a little late.
func (b *broker) awaitStored(ctx context.Context, topics []string, before []admin.QueueRange, count int) error {
	stored := 0
	err := await(ctx, 10*time.Second, func() (bool, error) {
		after, err := b.ranges(ctx, topics)
		stored = 0
		for i := range after {
			stored += int(after[i].End - before[i].End)
		}
		return stored >= count, err
	})
	if stored != count {
		return errors.Join(fmt.Errorf("the broker stored %d messages of %d sent", stored, count), err)
	}
	return err
}

// createGroup creates the job's group, with its offsets some way before the end of each queue.
func (b *broker) createGroup(ctx context.Context, j *job.Job, ranges []admin.QueueRange, behind int) error {
	if err := b.admin.CreateGroup(ctx, j.Group, admin.OnBrokers(b.access.Broker)); err != nil {
		return err
	}
	var requests []*remoting.Command
	for _, r := range ranges {
		j.From = append(j.From, r.End-int64(behind))
		requests = append(requests, protocol.UpdateOffsetRequest(j.Group, r.Queue, r.End-int64(behind)))
	}
	if j.Kind == job.Pop { // Java's consumer pops only when the broker tells it to
		mode := fmt.Appendf(nil, `{"topic":%q,"consumerGroup":%q,"mode":"POP","popShareQueueNum":0}`, j.Topics[0], j.Group)
		requests = append(requests, &remoting.Command{Code: protocol.ReqSetRequestMode, Body: mode})
	}
	inst, err := instance.Of((*instance.Handle)(b.client))
	if err != nil {
		return err
	}
	for _, request := range requests {
		if _, err := inst.Call(ctx, b.access.BrokerAddr, request); err != nil {
			return err
		}
	}
	return nil
}

func (b *broker) deleteGroup(ctx context.Context, group string) {
	// The broker may not have noticed yet that a worker has gone. A group that stays does no harm.
	if err := b.admin.DeleteGroup(ctx, group); err != nil && !errors.Is(err, admin.ErrGroupActive) && ctx.Err() == nil {
		log.Print(err)
	}
}
