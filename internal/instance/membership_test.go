package instance

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/internal/wiretest"
	"github.com/rocketmq/rocketmq/remoting"
)

// member is a consumer of the topic t that counts what it is asked to do.
type member struct {
	rebalances, persists, reconnects atomic.Int32
}

func (*member) Group() string     { return "g" }
func (*member) Topics() []string  { return []string{"t"} }
func (m *member) PersistOffsets() { m.persists.Inc() }
func (m *member) Reconnected()    { m.reconnects.Inc() }

func (m *member) Rebalance(context.Context) bool { return m.rebalances.Inc() > 0 }

func (*member) Describe(h *protocol.Heartbeat) {
	h.Consumers = append(h.Consumers, protocol.ConsumerData{Group: "g"})
}

func (*member) Serve(ctx context.Context, _ *remoting.Conn, request *remoting.Command) *remoting.Command {
	switch request.Code {
	case protocol.ReqConsumeDirectly:
		<-ctx.Done()
	case protocol.ReqRunningInfo:
		return &remoting.Command{Body: []byte("info")}
	}
	return nil
}

type group struct {
	network    *wiretest.Network
	ns, broker *wiretest.Server
	instance   *Instance
	member     *member
	membership *Membership
}

// join starts a member whose topic is on the broker a:1 and on others.
func join(t *testing.T, others ...string) group {
	g := group{network: wiretest.NewNetwork(t), member: new(member)}
	g.ns = g.network.Listen("ns:1", wiretest.Routes(t, append(others, "a:1")...))
	g.broker = g.network.Listen("a:1", wiretest.Accept)
	g.instance = start(t, g.network, "ns:1")
	mustRoute(t, g.instance, "t")
	var err error
	g.membership, err = g.instance.Join(g.member)
	require.NoError(t, err)
	require.NoError(t, g.membership.Announce(t.Context()))
	g.membership.StartConsuming()
	synctest.Wait()
	return g
}

func heartbeats(s *wiretest.Server) int { return len(s.Requests(protocol.ReqHeartbeat)) }

func TestScheduledTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := join(t)
		require.Equal(t, 1, heartbeats(g.broker))
		assert.Contains(t, string(g.broker.Requests(protocol.ReqHeartbeat)[0].Body), g.instance.ID)
		rebalances := g.member.rebalances.Load()
		time.Sleep(20*interval + time.Second)
		assert.Equal(t, 21, heartbeats(g.broker))
		assert.EqualValues(t, 20, g.member.persists.Load())
		assert.Equal(t, rebalances+20, g.member.rebalances.Load())
		assert.Len(t, g.ns.Requests(protocol.ReqRoute), 21, "a role's route is never forgotten")
	})
}

func TestHeartbeatFollowsAReconnectAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := join(t)
		rebalances := g.member.rebalances.Load()
		g.broker.HangUp()
		time.Sleep(100 * time.Millisecond)
		assert.Equal(t, 2, heartbeats(g.broker))
		assert.EqualValues(t, 2, g.member.reconnects.Load())
		assert.Greater(t, g.member.rebalances.Load(), rebalances)
	})
}

func TestHeartbeatsReachBrokersThatComeLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := join(t, "down:1")
		time.Sleep(time.Minute)
		revived := g.network.Listen("down:1", wiretest.Accept)
		time.Sleep(time.Second)
		assert.Equal(t, 1, heartbeats(revived))

		added := g.network.Listen("added:1", wiretest.Accept)
		g.ns.Handle(wiretest.Routes(t, "a:1", "down:1", "added:1"))
		time.Sleep(interval)
		assert.Equal(t, 1, heartbeats(added))
	})
}

func TestAnnounceReturnsRefusalsButNotSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := join(t)
		g.broker.Handle(wiretest.Refuse(rocketmq.CodeNoPermission, "wrong signature"))
		err := g.membership.Announce(t.Context())
		require.ErrorIs(t, err, rocketmq.ErrAccessDenied)
		require.ErrorContains(t, err, "wrong signature")
		g.broker.Handle(wiretest.Ignore)
		assert.NoError(t, g.membership.Announce(t.Context()))
	})
}

func TestBrokerRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := join(t)
		conn := g.broker.Conns()[0]
		ask := func(request *remoting.Command) (answer *remoting.Command) {
			assert.Zero(t, elapsed(func() {
				var err error
				answer, err = conn.Invoke(t.Context(), request)
				require.NoError(t, err)
			}))
			return answer
		}
		require.NoError(t, conn.Oneway(t.Context(), &remoting.Command{Code: protocol.ReqConsumeDirectly}), "this one blocks no other")
		assert.Equal(t, "info", string(ask(&remoting.Command{Code: protocol.ReqRunningInfo}).Body))
		assert.Equal(t, rocketmq.CodeUnsupported, ask(&remoting.Command{Code: 9999}).Status())

		rebalances := g.member.rebalances.Load()
		for _, name := range []string{"another", "g"} {
			notice := &remoting.Command{Code: protocol.ReqMembersChanged}
			notice.Fields.Add("consumerGroup", name)
			ask(notice)
			synctest.Wait()
		}
		assert.Equal(t, rebalances+1, g.member.rebalances.Load())
	})
}

func TestOneConsumerPerGroupUntilItLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := join(t)
		_, err := g.instance.Join(new(member))
		require.ErrorIs(t, err, ErrGroupInUse)

		g.membership.Leave()
		left := g.broker.Requests(protocol.ReqUnregister)
		require.Len(t, left, 1)
		assert.Equal(t, "g", left[0].Fields.Get("consumerGroup"))
		time.Sleep(3 * interval)
		assert.Equal(t, 1, heartbeats(g.broker))
		_, err = g.instance.Join(new(member))
		assert.NoError(t, err)
	})
}

func TestCloseLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := join(t, "down:1")
		g.ns.Handle(wiretest.Ignore)
		lookup := make(chan error)
		go func() {
			_, err := g.instance.Route(t.Context(), "other")
			lookup <- err
		}()
		synctest.Wait()

		assert.Zero(t, elapsed(g.instance.Close))
		assert.Zero(t, g.instance.goroutines)
		require.ErrorIs(t, <-lookup, rocketmq.ErrClosed)
		synctest.Wait()
		assert.Empty(t, append(g.ns.Conns(), g.broker.Conns()...))
		_, err := g.instance.Join(new(member))
		assert.ErrorIs(t, err, rocketmq.ErrClosed)
	})
}

func TestCloseGivesUpOnCodeThatIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := start(t, wiretest.NewNetwork(t))
		i.Go(func() { <-t.Context().Done() })
		assert.Equal(t, closeGrace, elapsed(i.Close))
	})
}
