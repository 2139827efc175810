//go:build real

package rocketmqtest_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq/internal/realcluster"
	"github.com/rocketmq/rocketmq/rocketmqtest"
)

func TestJavaClientUsesTheCluster(t *testing.T) {
	for version, release := range map[rocketmqtest.Version]realcluster.Version{rocketmqtest.V4: realcluster.V4, rocketmqtest.V5: realcluster.V5} {
		t.Run(string(release), func(t *testing.T) {
			cluster := rocketmqtest.Start(t, rocketmqtest.WithVersion(version), rocketmqtest.WithAccount("key", "secret"))
			require.NoError(t, cluster.CreateTopic(topic, 2))
			t.Setenv("NAMESRV_ADDR", cluster.NameServers()[0])
			tools, err := realcluster.FromEnv(t.Context(), release)
			require.NoError(t, err)
			defer func() { require.NoError(t, tools.Close()) }()
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
			defer cancel()
			java, err := tools.Peer(ctx)
			require.NoError(t, err)
			java = java.With(realcluster.Access{Key: "key", Secret: "secret"})

			large := bytes.Repeat([]byte("订单"), 10_000)
			_, err = java.Send(ctx, realcluster.Message{Topic: topic, Tag: "已付", Body: large}, realcluster.Message{Topic: topic, Tag: "other", Body: []byte("x")})
			require.NoError(t, err)
			require.Equal(t, large, cluster.Records(topic)[0].Body)

			consumer, err := java.Consume(ctx, realcluster.ConsumerConfig{Group: group, Topic: topic, Tags: "已付", FromFirst: true, Orderly: true})
			require.NoError(t, err)
			received, err := consumer.Wait(ctx, 1)
			require.NoError(t, err)
			require.Equal(t, large, received[0].Body)
			require.NoError(t, consumer.Stop(ctx))

			require.NoError(t, cluster.CreateTopic("questions", 1))
			_, err = java.Consume(ctx, realcluster.ConsumerConfig{Group: "answerers", Topic: "questions", FromFirst: true, ReplyPrefix: "re: "})
			require.NoError(t, err)
			reply, err := java.Request(ctx, realcluster.Message{Topic: "questions", Body: []byte("ping")}, time.Minute)
			require.NoError(t, err)
			require.Equal(t, "re: ping", string(reply.Body))
			require.NoError(t, cluster.WaitCaughtUp(ctx, "answerers", "questions"))
		})
	}
}
