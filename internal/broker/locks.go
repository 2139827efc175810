package broker

import (
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/protocol"
	"github.com/rocketmq/rocketmq/remoting"
)

const lockLifetime = 60 * time.Second

// queueLock belongs to a client id and outlives that client's connection.
type queueLock struct {
	clientID string
	expires  time.Time
}

func (s *Server) isLive(lock queueLock) bool { return s.cluster.clock.now().Before(lock.expires) }

func (b *Broker) lockQueues(r *call, request protocol.Locks) *remoting.Command {
	s := r.session.server
	if s.locks[request.Group] == nil {
		s.locks[request.Group] = map[rocketmq.Queue]queueLock{}
	}
	locks, granted := s.locks[request.Group], []protocol.MessageQueue{}
	for _, q := range request.Queues {
		if held := locks[rocketmq.Queue(q)]; held.clientID == request.ClientID || !s.isLive(held) {
			locks[rocketmq.Queue(q)] = queueLock{request.ClientID, b.cluster.clock.now().Add(lockLifetime)}
			granted = append(granted, q)
		}
	}
	return jsonAnswer(protocol.Locked{Queues: granted})
}

func (b *Broker) unlockQueues(r *call, request protocol.Locks) *remoting.Command {
	locks := r.session.server.locks[request.Group]
	for _, q := range request.Queues {
		if locks[rocketmq.Queue(q)].clientID == request.ClientID {
			delete(locks, rocketmq.Queue(q))
		}
	}
	return success()
}

func (s *Server) lockOwners(group string) map[rocketmq.Queue]string {
	owners := map[rocketmq.Queue]string{}
	for q, lock := range s.locks[group] {
		if s.isLive(lock) {
			owners[q] = lock.clientID
		}
	}
	return owners
}

func (s *Server) holdsLock(group string) bool { return len(s.lockOwners(group)) > 0 }

// Locks returns the client id that holds each queue that is locked under a group's name.
func (s *Server) Locks(group string) map[rocketmq.Queue]string {
	defer s.cluster.inspect()()
	return s.lockOwners(group)
}
