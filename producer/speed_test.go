package producer_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/producer"
	"github.com/rocketmq/rocketmq/remoting"
)

// sinkProducer sends to a server on loopback that confirms everything and keeps
// nothing, so that what is measured is the client.
func sinkProducer(tb testing.TB, queues int) *producer.Producer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	route := &remoting.Command{Body: fmt.Appendf(nil,
		`{"queueDatas":[{"brokerName":"a","writeQueueNums":%d,"perm":6}],"brokerDatas":[{"brokerName":"a","brokerAddrs":{"0":%q}}]}`,
		queues, listener.Addr())}
	receipt := new(remoting.Command)
	receipt.Fields.AddInt("queueId", 0)
	receipt.Fields.AddInt("queueOffset", 0)
	config := remoting.ConnConfig{Handler: func(conn *remoting.Conn, request *remoting.Command) {
		if request.Code == protocol.ReqRoute {
			conn.Reply(request, route)
		} else {
			conn.Reply(request, receipt)
		}
	}}
	var serving sync.WaitGroup
	serving.Go(func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			defer remoting.NewConn(socket, "client", config).Close()
		}
	})
	c, err := client.New(client.WithNameServers(listener.Addr().String()))
	require.NoError(tb, err)
	tb.Cleanup(func() {
		c.Close()
		_ = listener.Close()
		serving.Wait()
	})
	p, err := producer.New(c)
	require.NoError(tb, err)
	return p
}

type workload struct{ size, keys, topics, queues int }

func (w workload) messages() []rocketmq.Message {
	body := bytes.Repeat([]byte(`{"id":12345678} `), w.size/16)
	msgs := make([]rocketmq.Message, 1000)
	for i := range msgs {
		msgs[i] = rocketmq.Message{Topic: "topic-" + strconv.Itoa(i%w.topics), Tag: "paid", Body: body}
		if w.keys > 0 {
			msgs[i].ShardingKey = "key-" + strconv.Itoa(i%w.keys)
		}
	}
	return msgs
}

// sendWindowed sends n messages with 512 in flight.
func sendWindowed(tb testing.TB, p *producer.Producer, msgs []rocketmq.Message, n int) {
	window := make(chan struct{}, 512)
	callback := func(_ producer.Result, err error) {
		if <-window; err != nil {
			tb.Error(err)
		}
	}
	for i := range n {
		window <- struct{}{}
		msg := msgs[i%len(msgs)] // as a literal would, this has to stay on the stack
		if err := p.SendAsync(context.Background(), &msg, callback); err != nil {
			tb.Fatal(err)
		}
	}
	require.NoError(tb, p.Flush(context.Background()))
}

func sendFrom(goroutines int) func(testing.TB, *producer.Producer, []rocketmq.Message, int) {
	return func(tb testing.TB, p *producer.Producer, msgs []rocketmq.Message, n int) {
		var senders sync.WaitGroup
		for first := range goroutines {
			senders.Go(func() {
				for i := first; i < n; i += goroutines {
					if _, err := p.Send(context.Background(), &msgs[i%len(msgs)]); err != nil {
						tb.Error(err)
						return
					}
				}
			})
		}
		senders.Wait()
	}
}

var speedCases = []struct {
	name string
	workload
	send    func(testing.TB, *producer.Producer, []rocketmq.Message, int)
	batches bool
}{
	{"async-128", workload{128, 0, 1, 8}, sendWindowed, true},
	{"async-1k", workload{1024, 0, 1, 8}, sendWindowed, true},
	{"async-1k-keyed", workload{1024, 1000, 1, 8}, sendWindowed, true},
	{"async-128-640-queues", workload{128, 0, 1, 640}, sendWindowed, true},
	{"async-128-100-topics", workload{128, 0, 100, 8}, sendWindowed, false},
	{"async-128-keyed-640-queues", workload{128, 1000, 1, 640}, sendWindowed, false},
	{"sync64-128", workload{128, 0, 1, 8}, sendFrom(64), true},
	{"sync64-16k", workload{16 << 10, 0, 1, 8}, sendFrom(64), false},
	{"sync1-128", workload{128, 0, 1, 8}, sendFrom(1), false},
}

func BenchmarkSend(b *testing.B) {
	for _, c := range speedCases {
		b.Run(c.name, func(b *testing.B) {
			p, msgs := sinkProducer(b, c.queues), c.messages()
			c.send(b, p, msgs, len(msgs))
			before := p.Stats().Requests
			b.ReportAllocs()
			b.ResetTimer()
			c.send(b, p, msgs, b.N)
			b.ReportMetric(float64(b.N)/float64(p.Stats().Requests-before), "msgs/request")
		})
	}
}

// How large batches grow depends on the machine's load, so the cost of a
// request, which includes the server's part here, is counted apart.
func TestAllocations(t *testing.T) {
	const messages, perRequest = 20_000, 20
	perMessage := 0.2
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		perMessage = 2 // the race detector makes pools drop a quarter of what they get
	}
	for _, c := range speedCases {
		if !c.batches {
			continue
		}
		p, msgs := sinkProducer(t, c.queues), c.messages()
		c.send(t, p, msgs, len(msgs))
		var before, after runtime.MemStats
		requests := p.Stats().Requests
		runtime.ReadMemStats(&before)
		c.send(t, p, msgs, messages)
		runtime.ReadMemStats(&after)
		requests = p.Stats().Requests - requests
		assert.Less(t, float64(after.Mallocs-before.Mallocs), perMessage*messages+float64(perRequest*requests), "%s in %d requests", c.name, requests)
	}
}
