//go:build unix

package chaos

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/producer"
)

const (
	workerVariable = "ROCKETMQ_CHAOS_WORKER"
	// One first delivery in so many fails.
	manualFailures, orderedFailures = 500, 5000
)

// worker is a process with one client, under default settings. It takes orders
// on standard input. All workers share one pipe as standard output, so the
// judge reads causes before their effects.
type worker struct {
	id     uint8
	log    *logrus.Entry
	links  *links
	client *client.Client
	// outcomes and deliveries wait to be reported together.
	outcomes   chan record
	deliveries chan *consumer.Delivery
}

// ServeIfWorker must come first in a program that calls [Chaos] or [Soak], which
// start it again for each client. In such a process it does not return.
func ServeIfWorker() {
	id, err := strconv.ParseUint(os.Getenv(workerVariable), 10, 8)
	if err != nil {
		return
	}
	logger := logrus.New()
	logger.SetLevel(logrus.WarnLevel)
	logger.SetFormatter(&logrus.TextFormatter{TimestampFormat: logTime})
	w := &worker{
		id: uint8(id), log: logger.WithField("worker", crew[id].name), links: &links{open: make(map[*link]struct{})},
		outcomes: make(chan record, maxOutstanding), deliveries: make(chan *consumer.Delivery, 4096),
	}
	w.must(w.serve())
	os.Exit(0)
}

func (w *worker) must(err error) {
	if err != nil {
		w.log.Fatal(err)
	}
}

// report returns once the events would outlive a SIGKILL.
func (w *worker) report(events ...record) { w.must(writeRecords(os.Stdout, w.id, events...)) }

// serve runs until SIGTERM. Its own goroutines end with the process.
func (w *worker) serve() (err error) {
	terminated, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	orders := make(chan record, 4096)
	go func() {
		readRecords(bufio.NewReader(os.Stdin), func(order record) { orders <- order })
		w.log.Fatal("the judge has gone")
	}()
	go gather(w.outcomes, func(events []record) { w.report(events...) })
	go gather(w.deliveries, w.finishManually)
	baseline := runtime.NumGoroutine()

	if w.client, err = client.New(client.WithDialer(w.links.dial), client.WithLogger(w.log)); err != nil {
		return err
	}
	role, err := w.join()
	for err == nil && terminated.Err() == nil {
		select {
		case <-terminated.Done():
		case order := <-orders:
			switch order.kind {
			case orderSend:
				w.send(role.(*producer.Producer), order)
			case orderCut, orderSilence:
				w.links.afflict(order.kind, uint16(order.value))
			case orderMend:
				w.links.mend()
			case orderRejoin:
				w.leave(role)
				role, err = w.join()
			case orderSample:
				w.report(w.sample()...)
			}
		}
	}
	if err != nil {
		return err
	}
	w.leave(role)
	w.client.Close()
	// A goroutine that has been waited for may still be on its way out.
	for end := time.Now().Add(5 * time.Second); runtime.NumGoroutine() > baseline && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
	w.report(goroutines.record(eventLeftOver, runtime.NumGoroutine()-baseline), connections.record(eventLeftOver, w.links.count()))
	return nil
}

// gather passes f whatever has arrived since its last call.
func gather[T any](items <-chan T, f func([]T)) {
	var batch []T
	for item := range items {
		for batch = append(batch, item); len(items) > 0; {
			batch = append(batch, <-items)
		}
		f(batch)
		clear(batch)
		batch = batch[:0]
	}
}

type role interface{ Shutdown(context.Context) error }

func (w *worker) join() (role, error) {
	var joined role
	var err error
	if j := crew[w.id].job; j.consumes() {
		joined, err = w.startConsumer(j)
	} else {
		joined, err = producer.New(w.client)
	}
	if err == nil {
		w.report(record{kind: eventReady})
	}
	return joined, err
}

// leave takes no error amiss: a broker that is down cannot be committed to.
func (w *worker) leave(r role) {
	if err := r.Shutdown(context.Background()); err != nil {
		w.log.Warn(err)
	}
}

func (w *worker) startConsumer(j job) (*consumer.DefaultPushConsumer, error) {
	c, err := consumer.NewPush(w.client, j.String(), consumer.WithStart(consumer.FromFirst), consumer.WithOrder(consumer.Order(j.order())))
	if err != nil {
		return nil, err
	}
	if j == ordered {
		err = c.SubscribeBatch(topic, consumer.All(), w.handleInOrder)
	} else {
		err = c.SubscribeManual(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) { w.deliveries <- d })
	}
	if err != nil {
		return nil, err
	}
	return c, c.Start(context.Background())
}

func (w *worker) send(p *producer.Producer, order record) {
	message := rocketmq.Message{Topic: topic, Body: bodyOf(order.message)}
	if order.value != 0 {
		message.ShardingKey = fmt.Sprint("key-", order.value)
	}
	done := func(result producer.Result, err error) {
		event := record{kind: eventNotStored, message: order.message}
		switch {
		case err == nil || errors.Is(err, producer.ErrUnconfirmed):
			event = recordAt(eventStored, order.message, result.Queue, result.Offset)
		case errors.Is(err, rocketmq.ErrOutcomeUnknown):
			event.kind = eventInDoubt
		}
		w.outcomes <- event
	}
	if err := p.SendAsync(context.Background(), &message, done); err != nil {
		done(producer.Result{}, err)
	}
}

var errPlanned = errors.New("chaos: a handler fails on purpose")

func eventOf(k kind, d *consumer.Delivery) record {
	return recordAt(k, messageIn(d.Body), d.Queue, d.Offset)
}

func fails(d *consumer.Delivery, oneIn int) bool { return d.Retries == 0 && rand.IntN(oneIn) == 0 }

// finishManually settles deliveries out of order, and only after the judge can know of it.
func (w *worker) finishManually(ds []*consumer.Delivery) {
	rand.Shuffle(len(ds), func(i, j int) { ds[i], ds[j] = ds[j], ds[i] })
	events := make([]record, 0, 2*len(ds))
	for _, d := range ds {
		end := eventAcked
		if fails(d, manualFailures) {
			end = eventRefused
		}
		events = append(events, eventOf(eventDelivered, d), eventOf(end, d))
	}
	w.report(events...)
	// One that was revoked meanwhile comes again.
	for i, d := range ds {
		if events[2*i+1].kind == eventAcked {
			_ = d.Ack()
		} else {
			_ = d.Nack(errPlanned)
		}
	}
}

func (w *worker) handleInOrder(_ context.Context, ds []*consumer.Delivery) (err error) {
	events := make([]record, len(ds))
	for i, d := range ds {
		events[i] = eventOf(eventInBatch, d)
	}
	events[len(ds)-1].kind = eventDelivered
	w.report(events...)
	for i, d := range ds {
		if err == nil && fails(d, orderedFailures) {
			err = consumer.AckThrough(i-1, consumer.RetryAfter(20*time.Millisecond, errPlanned))
		}
		if events[i].kind = eventAcked; err != nil {
			events[i].kind = eventRefused
		}
	}
	w.report(events...)
	return err
}
