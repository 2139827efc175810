// Example serves a producer's and a consumer's metrics to Prometheus on a
// loopback port, scrapes itself once and exits. It runs on an embedded cluster
// unless NAMESRV_ADDR names a real one.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/otelrocketmq"
	"github.com/rocketmq/rocketmq/producer"
	"github.com/rocketmq/rocketmq/rocketmqtest"
)

func main() {
	if err := run(os.Stdout, os.Getenv("NAMESRV_ADDR")); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, nameServers string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if nameServers == "" {
		cluster, err := rocketmqtest.New()
		if err != nil {
			return err
		}
		defer cluster.Close()
		nameServers = cluster.NameServers()[0]
	}
	c, err := client.New(client.WithNameServers(nameServers))
	if err != nil {
		return err
	}
	defer c.Close()

	registry := prometheus.NewRegistry()
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return err
	}
	tel, err := otelrocketmq.New(otelrocketmq.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(exporter))))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()

	return work(ctx, c, tel, func() error { return scrape(out, "http://"+listener.Addr().String()+"/metrics") })
}

// work sends three orders, and calls meanwhile when one is acknowledged, one is
// dead-lettered and one is still open.
func work(ctx context.Context, c *client.Client, tel *otelrocketmq.Telemetry, meanwhile func() error) error {
	suffix := rand.Text()[:6]
	topic := "orders-" + suffix
	if err := admin.New(c).CreateTopic(ctx, topic, admin.WithQueues(1)); err != nil {
		return err
	}
	p, err := producer.New(c, tel.Producer())
	if err != nil {
		return err
	}
	pc, err := consumer.NewPush(c, "billing-"+suffix, consumer.WithStart(consumer.FromFirst), tel.Consumer())
	if err != nil {
		return err
	}
	deliveries := make(chan *consumer.Delivery, 3)
	err = pc.SubscribeManual(topic, consumer.All(), func(_ context.Context, d *consumer.Delivery) { deliveries <- d })
	// Both are observed for as long as the program runs, so nothing is unregistered.
	_, producerErr := tel.ObserveProducer(p)
	_, consumerErr := tel.ObserveConsumer(pc)
	if err := errors.Join(err, producerErr, consumerErr, pc.Start(ctx)); err != nil {
		return err
	}

	var orders [3]*consumer.Delivery
	for index := range orders {
		if _, err := p.Send(ctx, &rocketmq.Message{Topic: topic, ShardingKey: "customer-7", Body: []byte("order")}); err != nil {
			return err
		}
		select {
		case orders[index] = <-deliveries:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return errors.Join(
		orders[0].Ack(), orders[1].Nack(consumer.DeadLetter(errors.New("no such product"))), meanwhile(), orders[2].Ack(),
		pc.Shutdown(ctx), p.Shutdown(ctx),
	)
}

// scrape prints the series that are not zero, without the histograms' details.
func scrape(out io.Writer, url string) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(page)) {
		ours := strings.HasPrefix(line, "rocketmq_") || strings.HasPrefix(line, "messaging_client_") && strings.Contains(line, "_total")
		if ours && !strings.HasSuffix(line, " 0\n") {
			if _, err := fmt.Fprint(out, line); err != nil {
				return err
			}
		}
	}
	return nil
}
