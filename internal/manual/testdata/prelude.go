// Package block declares what the manual's fragments use without declaring it.
package block

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os/signal"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/admin"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/consumer"
	"github.com/rocketmq/rocketmq/internal/realcluster"
	"github.com/rocketmq/rocketmq/otelrocketmq"
	"github.com/rocketmq/rocketmq/producer"
	"github.com/rocketmq/rocketmq/rocketmqtest"
	"github.com/rocketmq/rocketmq/trace"
)

// The library's values.
var (
	ctx     context.Context
	err     error
	t       *testing.T
	c       *client.Client
	a       *admin.Admin
	p       *producer.Producer
	pc      *consumer.DefaultPushConsumer
	msg     *rocketmq.Message
	cluster *rocketmqtest.Cluster
)

// The application's.
var (
	customer             string
	order                struct{}
	answer               func([]byte) []byte
	handler              consumer.Handler
	saveOrder            func(ctx context.Context, order struct{}, id string) error
	orderExists          func(ctx context.Context, id string) (bool, error)
	checker              producer.Checker
	body, question       []byte
	accessKey, secretKey string
	roots                *x509.CertPool
	bill, encode         func(context.Context, []byte) error
	store                func(*consumer.Delivery)
	observe              func(topic string, took time.Duration, err error)
	vault                interface {
		Lease(context.Context, string) (struct {
			Key, Secret, Token string
			End                time.Time
		}, error)
	}
)
