// Manualack is a service that hands messages to a pool of workers, which write
// them to a file in groups of 500 and only then acknowledge them. Kill it at any
// moment: after a restart the file lacks nothing.
//
// With -topic it runs until it is stopped. Without, it sends itself some
// messages and exits.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/examples/internal/demo"
)

const (
	workers   = 4
	groupSize = 500
	// groupWait lets a short group out. Without it the last messages would never
	// be written, and a Shutdown would wait for them in vain.
	groupWait = 100 * time.Millisecond
)

var (
	topic = flag.String("topic", "", "the topic to read")
	group = flag.String("group", "archive", "the consumer group")
	path  = flag.String("out", "", "the file to append to (default: a temporary one)")
)

func main() {
	flag.Parse()
	demo.Run(run)
}

func run(ctx context.Context, c *client.Client) (err error) {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	written := func(int) {}
	if *topic == "" {
		const messages = 2200
		*topic = demo.Name("events")
		if err := demo.Fill(ctx, c, *topic, messages, func(i int) rocketmq.Message {
			return rocketmq.Message{Body: fmt.Append(nil, "event ", i)}
		}); err != nil {
			return err
		}
		ctx, written = demo.Until(ctx, messages)
	}
	file, err := openArchive(*path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	pc, err := consumer.NewPush(c, *group, consumer.WithStart(consumer.FromFirst))
	if err != nil {
		return err
	}
	work := make(chan *consumer.Delivery, groupSize)
	err = pc.SubscribeManual(*topic, consumer.All(), func(ctx context.Context, d *consumer.Delivery) {
		select {
		case work <- d:
		case <-ctx.Done(): // the message is no longer ours, and will come again
		}
	})
	if err != nil {
		return err
	}

	// The workers must outlive the consumer, whose Shutdown waits for their acks.
	working, stopWorking := context.WithCancel(context.WithoutCancel(ctx))
	var pool sync.WaitGroup
	for range workers {
		pool.Go(func() {
			for working.Err() == nil {
				written(archive(file, gather(working, work)))
			}
		})
	}
	err = pc.Run(ctx)
	stopWorking()
	pool.Wait()
	fmt.Println("everything that was acknowledged is in", file.Name())
	return err
}

// gather waits for a message, and then for a full group or groupWait.
func gather(ctx context.Context, work <-chan *consumer.Delivery) (ds []*consumer.Delivery) {
	var overdue <-chan time.Time
	for len(ds) < groupSize {
		select {
		case d := <-work:
			if ds = append(ds, d); overdue == nil {
				overdue = time.After(groupWait)
			}
		case <-overdue:
			return ds
		case <-ctx.Done():
			return nil
		}
	}
	return ds
}

// archive writes a group, finishes its messages, and returns how many it acknowledged.
func archive(file *os.File, ds []*consumer.Delivery) (acknowledged int) {
	failure := write(file, ds)
	for _, d := range ds {
		if failure != nil {
			_ = d.Nack(failure)
		} else if err := d.Ack(); err != nil {
			log.Printf("message %s will come again: %v", d.ID, err)
		} else {
			acknowledged++
		}
	}
	return acknowledged
}

func write(file *os.File, ds []*consumer.Delivery) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, d := range ds {
		if err := encoder.Encode(struct{ ID, Body string }{d.ID, string(d.Body)}); err != nil {
			return err
		}
	}
	if _, err := file.Write(lines.Bytes()); err != nil {
		return err
	}
	return file.Sync()
}

func openArchive(path string) (*os.File, error) {
	if path == "" {
		return os.CreateTemp("", "archive-*.jsonl")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		_, err = file.WriteString("\n") // a crash may have cut the last line short
	}
	return file, err
}
