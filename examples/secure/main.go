// Command secure sends and receives a message with credentials, TLS and a namespace.
//
// By itself it starts an embedded cluster that demands the first two. With
// NAMESRV_ADDR it takes what that cluster needs from ROCKETMQ_ACCESS_KEY,
// ROCKETMQ_SECRET_KEY and ROCKETMQ_CA_FILE.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/examples/internal/demo"
	"github.com/rocketmq/rocketmq/producer"
	"github.com/rocketmq/rocketmq/rocketmqtest"
)

func main() {
	run := onEmbeddedCluster
	if os.Getenv("NAMESRV_ADDR") != "" {
		run = onYourCluster
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func onYourCluster() error {
	var options []client.Option
	if key := os.Getenv("ROCKETMQ_ACCESS_KEY"); key != "" {
		options = append(options, client.WithCredentials(key, os.Getenv("ROCKETMQ_SECRET_KEY")))
	}
	if file := os.Getenv("ROCKETMQ_CA_FILE"); file != "" {
		pem, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s holds no PEM certificate", file)
		}
		options = append(options, client.WithTLS(&tls.Config{RootCAs: roots})) // add Certificates for mutual TLS
	}
	return exchange(options...)
}

func onEmbeddedCluster() error {
	donor := httptest.NewTLSServer(nil) // for its test certificate
	donor.Close()
	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	cluster, err := rocketmqtest.New(
		rocketmqtest.WithAccount("shop", "example-secret"),
		rocketmqtest.WithTLS(&tls.Config{Certificates: donor.TLS.Certificates}))
	if err != nil {
		return err
	}
	defer cluster.Close()

	return exchange(
		client.WithNameServers(cluster.NameServers()...),
		client.WithTLS(&tls.Config{RootCAs: roots}),
		// A provider would ask a secret store. It is called about once a minute, in the background.
		client.WithCredentialsProvider(func(context.Context) (client.Credentials, error) {
			return client.Credentials{AccessKey: "shop", SecretKey: "example-secret"}, nil
		}))
}

func exchange(options ...client.Option) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	namespace := demo.Name("tenant")
	c, err := client.New(append(options, client.WithNamespace(namespace))...)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.Check(ctx); err != nil {
		return err // matches rocketmq.ErrAccessDenied if the credentials are wrong
	}
	if err := admin.New(c).CreateTopic(ctx, "orders", admin.WithQueues(1)); err != nil {
		return err
	}

	p, err := producer.New(c)
	if err != nil {
		return err
	}
	if _, err := p.Send(ctx, &rocketmq.Message{Topic: "orders", Body: []byte("order 1")}); err != nil {
		return err
	}
	if err := p.Shutdown(ctx); err != nil {
		return err
	}

	pc, err := consumer.NewPush(c, "billing", consumer.WithStart(consumer.FromFirst))
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	err = pc.Subscribe("orders", consumer.All(), func(_ context.Context, d *consumer.Delivery) error {
		fmt.Printf("received %q from %s, which the cluster calls %s%%orders\n", d.Body, d.Topic, namespace)
		stop()
		return nil
	})
	if err != nil {
		return err
	}
	if err := pc.Run(running); err != nil {
		return err
	}
	return ctx.Err()
}
