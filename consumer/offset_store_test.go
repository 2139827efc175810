package consumer

//go:generate go run github.com/golang/mock/mockgen@v1.6.0 -source offset_store.go -destination offset_store_mock_test.go -package consumer

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/golang/mock/gomock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/client"
)

var errDatabase = errors.New("the database is down")

func TestOffsetStoreIsAskedAgainAfterItFails(t *testing.T) {
	simulate(t, 0, func(t *testing.T, w *world) {
		w.CreateTopic("eu%"+testTopic, 1)
		w.fill(rocketmq.Queue{Topic: "eu%" + testTopic, Broker: "broker-a"}, 10)
		store := NewMockOffsetStore(gomock.NewController(t))
		gomock.InOrder( // queue0 has no namespace
			store.EXPECT().Load(gomock.Any(), queue0).Return(int64(0), false, errDatabase),
			store.EXPECT().Load(gomock.Any(), queue0).Return(int64(6), true, nil),
			store.EXPECT().Save(gomock.Any(), queue0, int64(10)).Do(func(context.Context, rocketmq.Queue, int64) { panic(errDatabase) }),
			store.EXPECT().Save(gomock.Any(), queue0, int64(10)).Return(errDatabase),
			store.EXPECT().Save(gomock.Any(), queue0, int64(10)),
		)
		c, seen, err := listen(t, w.client(client.WithNamespace("eu")), WithOffsetStore(store), WithStart(FromFirst))
		require.NoError(t, err)
		pass(time.Minute)
		require.NoError(t, c.Shutdown(t.Context()))
		assert.Equal(t, offsetRange(6, 10), sortedOffsets(seen.all()))
		assert.True(t, w.reported(errDatabase))
	})
}

func TestOffsetStoreReplacesTheBrokers(t *testing.T) {
	simulate(t, 1, func(t *testing.T, w *world) {
		w.fill(queue0, 4)
		store := NewMockOffsetStore(gomock.NewController(t))
		gomock.InOrder(
			store.EXPECT().Load(gomock.Any(), queue0).Return(int64(0), false, errDatabase),
			store.EXPECT().Load(gomock.Any(), queue0).Return(int64(0), false, nil).Times(2),
			store.EXPECT().Save(gomock.Any(), queue0, int64(4)),
			store.EXPECT().Load(gomock.Any(), queue0).Return(int64(4), true, nil),
			store.EXPECT().Save(gomock.Any(), queue0, int64(6)),
		)
		c := w.puller(WithOffsetStore(store), WithStart(FromLast), WithManualCommit())
		require.NoError(t, c.Subscribe(testTopic, All()))
		require.ErrorIs(t, c.Start(t.Context()), errDatabase, "a failure is not taken for a new group")
		require.NoError(t, c.Start(t.Context()))
		w.fill(queue0, 2)
		assert.Equal(t, []int64{4, 5}, offsetsOf(w.poll(c, 10)))
		require.NoError(t, c.Commit(t.Context()))
		assert.Empty(t, w.Committed(testGroup, testTopic))
	})
}
