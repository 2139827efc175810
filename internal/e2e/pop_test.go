package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// shortLease leaves a loaded machine time to renew.
const shortLease = 10 * time.Second

var errPopHandler = errors.New("the handler failed")

// While a broker's timer lags, one group's short retries and give-backs make it repeat the messages of all.
// So the scenarios that cause those keep away from the ones that watch for repeats over a lease's length.
var onCalmBroker, onRestlessBroker = admin.OnBrokers("broker-a"), admin.OnBrokers("broker-b")

// runPop starts a POP consumer, from the first message unless an option says otherwise.
func (c *cluster) runPop(group, topic string, filter consumer.Filter, handler consumer.Handler, options ...consumer.Option) *consumer.DefaultPushConsumer {
	c.t.Helper()
	defaults := []consumer.Option{consumer.WithStart(consumer.FromFirst), consumer.WithLease(shortLease)}
	pc, err := consumer.NewPop(c.newClient(), group, append(defaults, options...)...)
	require.NoError(c.t, err)
	require.NoError(c.t, pc.Subscribe(topic, filter, handler))
	require.NoError(c.t, pc.Start(c.ctx))
	return pc
}

func (c *cluster) awaitBodies(log *deliveryLog, want []string) {
	c.t.Helper()
	c.await(fmt.Sprint(len(want), " deliveries"), func() bool { return log.len() >= len(want) })
	require.Equal(c.t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(log.bodies())))
}

// awaitEachAtLeastOnce is awaitBodies where repeats are allowed.
func (c *cluster) awaitEachAtLeastOnce(log *deliveryLog, want []string) {
	c.t.Helper()
	c.eventually(func(t *assert.CollectT) {
		assert.Equal(t, slices.Sorted(slices.Values(want)), slices.Compact(slices.Sorted(slices.Values(log.bodies()))))
	})
}

// requireAllAcked proves that a stopped group has nothing left at the brokers.
// It has a marker in each queue retried after a lease's length. Brokers
// redeliver in order of time, so any lease left open comes back before them.
func (c *cluster) requireAllAcked(group, topic string) {
	c.t.Helper()
	var log deliveryLog
	pc := c.runPop(group, topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) error {
		if strings.HasPrefix(string(d.Body), "-") && d.Retries == 0 {
			return consumer.RetryAfter(shortLease, nil)
		}
		assert.True(c.t, strings.HasPrefix(string(d.Body), "-"), "%s came again, as retry %d, stored at %v in %v", d.Body, d.Retries, d.StoredAt, d.Queue)
		return log.handle(ctx, d)
	})
	markers := len(c.queues(topic))
	c.sendNumbers(topic, -markers, 0, nil)
	c.awaitBodies(&log, numberTexts(-markers, 0))
	require.NoError(c.t, pc.Shutdown(c.ctx))
}

func TestPopNeedsRocketMQ5(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		c.requireNoPop(c.newTopic(1), "needs RocketMQ 5")
	}, only4)
}

func TestPopSharesOneQueueAmongMembers(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1, onCalmBroker), c.name("group")
		var log deliveryLog
		// Each member stops at its first message until all three have one.
		var everyone sync.WaitGroup
		members := make([]*consumer.DefaultPushConsumer, 3)
		everyone.Add(len(members))
		for i := range members {
			arrive := sync.OnceFunc(func() { everyone.Done(); everyone.Wait() })
			members[i] = c.runPop(group, topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) error {
				arrive()
				return log.handle(ctx, d)
			}, consumer.WithConcurrency(8))
		}
		c.sendNumbers(topic, 0, 5000, nil)
		c.awaitBodies(&log, numberTexts(0, 5000))
		c.eventually(func(t *assert.CollectT) {
			lags, err := members[0].Lag(c.ctx)
			require.NoError(t, err)
			assert.Contains(t, lags, consumer.QueueLag{Queue: rocketmq.Queue{Topic: topic, Broker: "broker-a"}, Offset: 5000, End: 5000})
		})
		for _, member := range members {
			require.NoError(t, member.Shutdown(c.ctx))
		}
		c.requireAllAcked(group, topic)
	}, only5)
}

func TestPopHandlerOutlastsThreeLeases(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1, onCalmBroker), c.name("group")
		var begun, finished deliveryLog
		slow := func(ctx context.Context, d *consumer.Delivery) error {
			_ = begun.handle(ctx, d)
			time.Sleep(3 * shortLease)
			return errors.Join(ctx.Err(), finished.handle(ctx, d))
		}
		members := []*consumer.DefaultPushConsumer{c.runPop(group, topic, consumer.All(), slow), c.runPop(group, topic, consumer.All(), slow)}
		c.sendNumbers(topic, 0, 20, nil)
		c.awaitBodies(&finished, numberTexts(0, 20))
		for _, member := range members {
			require.NoError(t, member.Shutdown(c.ctx))
		}
		assert.Equal(t, 20, begun.len())
		c.requireAllAcked(group, topic)
	}, only5)
}

func TestPopRetriesDeadLettersAndTakesARedrive(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(2, onRestlessBroker), c.name("group")
		var attempts, redriven deliveryLog
		pc := c.runPop(group, topic, consumer.Tags("paid"), func(ctx context.Context, d *consumer.Delivery) error {
			if d.Queue.Topic == protocol.RetryTopic(group) {
				return redriven.handle(ctx, d)
			}
			_ = attempts.handle(ctx, d)
			switch body := string(d.Body); {
			case body == "0", body == "1" && d.Retries == 1:
				return nil
			case body == "2":
				return consumer.DeadLetter(errPopHandler)
			}
			return consumer.RetryAfter(time.Second, errPopHandler)
		}, consumer.WithMaxRetries(2))
		c.sendNumbers(topic, 0, 4, func(_ int, m *rocketmq.Message) { m.Tag = "paid" })
		c.awaitBodies(&attempts, []string{"0", "1", "1", "2", "3", "3", "3"})
		ids := make(map[string]bool)
		for _, d := range attempts.all() {
			ids[d.ID] = true
			assert.Equal(t, topic, d.Topic)
			assert.Equal(t, "paid", d.Tag)
			assert.Equal(t, d.Retries > 0, protocol.IsRetryTopic(d.Queue.Topic))
		}
		assert.Len(t, ids, 4)

		c.await("both dead letters to come back", func() bool {
			_, _ = c.admin.Redrive(c.ctx, group)
			return redriven.len() >= 2
		})
		c.awaitBodies(&redriven, []string{"2", "3"})
		require.NoError(t, pc.Shutdown(c.ctx))
		c.requireAllAcked(group, topic)
	}, only5)
}

func TestPopBatchesInANamespaceOfASecuredCluster(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.name("topic"), c.name("group")
		require.NoError(t, c.admin.CreateTopic(c.ctx, "ns%"+topic, admin.WithQueues(2)))
		c.sendNumbers("ns%"+topic, 0, 500, nil)
		pc, err := consumer.NewPop(c.newClient(client.WithNamespace("ns")), group,
			consumer.WithStart(consumer.FromFirst), consumer.WithLease(shortLease), consumer.WithBatch(100, 50*time.Millisecond))
		require.NoError(t, err)
		var log deliveryLog
		require.NoError(t, pc.SubscribeBatch(topic, consumer.All(), func(ctx context.Context, ds []*consumer.Delivery) error {
			for index, d := range ds {
				if string(d.Body) == "250" && d.Retries == 0 {
					return consumer.AckThrough(index-1, consumer.RetryAfter(time.Second, errPopHandler))
				}
				assert.Equal(t, topic, d.Topic)
				_ = log.handle(ctx, d)
			}
			return nil
		}))
		require.NoError(t, pc.Start(c.ctx))
		c.awaitBodies(&log, numberTexts(0, 500))
		require.NoError(t, pc.Shutdown(c.ctx))
		c.requireAllAcked("ns%"+group, "ns%"+topic)
		assert.Empty(t, c.backgroundErrors())
	}, only5, secured)
}

func TestPopFiltersAndStartsWhereItIsTold(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic := c.newTopic(2)
		shape := func(n int, m *rocketmq.Message) {
			m.Tag, m.Properties = []string{"even", "奇"}[n%2], map[string]string{"n": strconv.Itoa(n)}
		}
		c.sendNumbers(topic, 0, 8, shape)
		time.Sleep(2 * time.Millisecond) // store times are in whole milliseconds
		between := time.Now()
		c.sendNumbers(topic, 8, 12, shape)

		var last, timed, tagged, selected deliveryLog
		c.runPop(c.name("group"), topic, consumer.All(), last.handle, consumer.WithStart(consumer.FromLast))
		c.runPop(c.name("group"), topic, consumer.All(), timed.handle, consumer.WithStart(consumer.FromTime(between)))
		c.runPop(c.name("group"), topic, consumer.Tags("奇"), tagged.handle)
		c.runPop(c.name("group"), topic, consumer.SQL("n < 2 OR n > 13"), selected.handle)
		c.sendNumbers(topic, 12, 16, shape)
		c.awaitBodies(&last, numberTexts(12, 16))
		c.awaitBodies(&timed, numberTexts(8, 16))
		c.awaitBodies(&tagged, []string{"1", "3", "5", "7", "9", "11", "13", "15"})
		c.awaitBodies(&selected, []string{"0", "1", "14", "15"})
	}, only5)
}

func TestPopShutdownGivesBackWhatItDidNotDeliver(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		topic, group := c.newTopic(1, onRestlessBroker), c.name("group")
		c.sendNumbers(topic, 0, 200, nil)
		var log deliveryLog
		first := c.runPop(group, topic, consumer.All(), log.handle, consumer.WithRateLimit(2), consumer.WithLease(time.Hour))
		c.await("some deliveries", func() bool { return log.len() >= 2 })
		require.NoError(t, first.Shutdown(c.ctx))
		c.runPop(group, topic, consumer.All(), log.handle)
		c.awaitBodies(&log, numberTexts(0, 200))
		for _, d := range log.all() {
			require.Zero(t, d.Retries, "giving back is no failure")
		}
	}, only5)
}

func TestPopKeepsOrder(t *testing.T) {
	for name, order := range map[string]consumer.Order{"ByQueue": consumer.ByQueue, "ByKey": consumer.ByKey} {
		t.Run(name, func(t *testing.T) {
			forEachCluster(t, func(t *testing.T, c *cluster) {
				const messages, keys = 1200, 6
				topic, group := c.newTopic(1), c.name("group")
				c.sendNumbers(topic, 0, messages, func(n int, m *rocketmq.Message) { m.ShardingKey = strconv.Itoa(n % keys) })
				var log deliveryLog
				handler := func(ctx context.Context, d *consumer.Delivery) error {
					if string(d.Body) == "700" && d.Retries == 0 {
						return consumer.RetryAfter(shortLease*3/2, errPopHandler)
					}
					return log.handle(ctx, d)
				}
				leaver := c.runPop(group, topic, consumer.All(), handler, consumer.WithOrder(order), consumer.WithRateLimit(20))
				c.await("some deliveries", func() bool { return log.len() >= 5 })
				c.runPop(group, topic, consumer.All(), handler, consumer.WithOrder(order))
				c.runPop(group, topic, consumer.All(), handler, consumer.WithOrder(order))
				require.NoError(t, leaver.Shutdown(c.ctx))
				c.awaitBodies(&log, numberTexts(0, messages))
				requireKeyOrder(t, &log)
			}, only5)
		})
	}
}

// requireKeyOrder checks that each sharding key's numbers only rise.
func requireKeyOrder(t *testing.T, log *deliveryLog) {
	t.Helper()
	byKey := make(map[string][]int)
	for _, d := range log.all() {
		n, err := strconv.Atoi(string(d.Body))
		require.NoError(t, err)
		byKey[d.ShardingKey()] = append(byKey[d.ShardingKey()], n)
	}
	for key, numbers := range byKey {
		require.IsIncreasing(t, numbers, "key %q", key)
	}
}

// popVictimEnv gives the process that is to be killed its group and topic.
const popVictimEnv = "E2E_POP_VICTIM"

// TestPopVictim is that process. It prints each message before it acknowledges it.
func TestPopVictim(t *testing.T) {
	group, topic, isVictim := strings.Cut(os.Getenv(popVictimEnv), " ")
	if !isVictim {
		t.Skip("it is started by TestPopLosesNothingWhenAMemberIsKilled")
	}
	c, err := client.New(client.WithRequestTimeout(requestTimeout))
	require.NoError(t, err)
	defer c.Close()
	pc, err := consumer.NewPop(c, group, consumer.WithStart(consumer.FromFirst), consumer.WithLease(shortLease))
	require.NoError(t, err)
	require.NoError(t, pc.Subscribe(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
		time.Sleep(10 * time.Millisecond)
		_, err := fmt.Printf("%s\n", d.Body)
		return err
	}))
	ctx, cancel := context.WithTimeout(t.Context(), scenarioLimit)
	defer cancel()
	require.NoError(t, pc.Run(ctx))
}

func TestPopLosesNothingWhenAMemberIsKilled(t *testing.T) {
	forEachCluster(t, func(t *testing.T, c *cluster) {
		const messages = 30_000
		topic, group := c.newTopic(2, onRestlessBroker), c.name("group")
		c.sendNumbers(topic, 0, messages, nil)
		victim := exec.CommandContext(c.ctx, os.Args[0], "-test.run=^TestPopVictim$")
		victim.Env = append(os.Environ(), popVictimEnv+"="+group+" "+topic, "NAMESRV_ADDR="+strings.Join(c.nameServers, ";"))
		output, err := victim.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, victim.Start())

		var mu sync.Mutex
		seen := make(map[string]bool)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if seen[lines.Text()] = true; len(seen) == messages/3 {
				require.NoError(t, victim.Process.Kill())
			}
		}
		require.Error(t, victim.Wait())
		require.GreaterOrEqual(t, len(seen), messages/3)

		missing, revived := make(map[string]bool), 0
		for _, body := range numberTexts(0, messages) {
			if !seen[body] {
				missing[body] = true
			}
		}
		pc := c.runPop(group, topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
			mu.Lock()
			defer mu.Unlock()
			delete(missing, string(d.Body))
			revived += min(d.Retries, 1)
			return nil
		})
		c.await("every message", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(missing) == 0
		})
		require.NoError(t, pc.Shutdown(c.ctx))
		assert.Positive(t, revived, "the victim died holding leases")
	}, only5)
}
