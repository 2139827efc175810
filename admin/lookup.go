package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.uber.org/atomic"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// MessageByID returns the first stored copy of the message with that id, or the
// copy that an offset id names, or [ErrMessageNotFound]. Brokers index a message
// a moment after they have confirmed it. Over TLS, this and
// [Admin.MessagesByKey] need RocketMQ 5.
func (a *Admin) MessageByID(ctx context.Context, topic, id string) (rocketmq.Record, error) {
	id = strings.TrimSpace(id)
	// Ids are hexadecimal in upper case, unless the application chose its own.
	if strings.Trim(id, "0123456789abcdef") == "" && len(id) >= 32 {
		id = strings.ToUpper(id)
	}
	host, logOffset, mayBeOffsetID := protocol.ParseOffsetID(id)
	found, err := a.search(ctx, topic, "id", id, func(m master, topic string) ([]rocketmq.Record, error) {
		records, _, err := m.byKey(ctx, topic, id, func(r *rocketmq.Record) bool { return r.ID == id })
		// The address in an id is never dialled, since the id may come from anywhere.
		if err != nil || len(records) > 0 || !mayBeOffsetID || !m.mayBeAt(host) {
			return records, err
		}
		record, ok, err := m.view(ctx, topic, logOffset)
		if !ok || record.OffsetID() != id {
			return nil, err
		}
		return []rocketmq.Record{record}, err
	})
	switch {
	case len(found) > 0:
		return found[0], nil
	case err == nil:
		err = fmt.Errorf("%w: %s has no id %s", ErrMessageNotFound, topic, id)
	}
	return rocketmq.Record{}, err
}

// MessagesByKey returns the messages that have key among their Keys, oldest
// first. A broker tells only its newest 64; if one has that many, the messages
// come with [ErrTruncated].
func (a *Admin) MessagesByKey(ctx context.Context, topic, key string) ([]rocketmq.Record, error) {
	key = strings.Trim(key, " ")
	var truncated atomic.Bool
	records, err := a.search(ctx, topic, "key", key, func(m master, topic string) ([]rocketmq.Record, error) {
		records, full, err := m.byKey(ctx, topic, key, func(r *rocketmq.Record) bool { return slices.Contains(r.Keys(), key) })
		truncated.CompareAndSwap(false, full)
		return records, err
	})
	if truncated.Load() {
		err = errors.Join(err, fmt.Errorf("%w: a broker tells only the newest %d messages of a key", ErrTruncated, protocol.MaxKeyMatches))
	}
	return records, err
}

// search returns what find finds on the topic's brokers, oldest first.
func (a *Admin) search(ctx context.Context, topic, what, key string, find func(m master, topic string) ([]rocketmq.Record, error)) ([]rocketmq.Record, error) {
	c, name, err := a.openTopic(topic)
	if err != nil {
		return nil, err
	}
	if key == "" || strings.Contains(key, " ") {
		return nil, protocol.Invalid(what, "%q is empty or contains a space", key)
	}
	route, err := c.route(ctx, name)
	if err != nil {
		return nil, err
	}
	found, err := gather(c, "look up a message of "+topic, route.Brokers, func(m master) ([]rocketmq.Record, error) {
		if err := m.checkSearchable(ctx, name); err != nil {
			return nil, err
		}
		return find(m, name)
	})
	records := flatten(found)
	slices.SortStableFunc(records, func(a, b rocketmq.Record) int {
		return cmp.Or(a.StoredAt.Compare(b.StoredAt), cmp.Compare(a.LogOffset, b.LogOffset))
	})
	return records, err
}

// checkSearchable refuses a 4.9 broker behind TLS. It miscounts what it has
// written of the answers to lookups and stops early, which garbles the
// connection that producers and consumers share.
func (m master) checkSearchable(ctx context.Context, topic string) error {
	if m.TLS == nil {
		return nil
	}
	answer, err := m.call(ctx, protocol.MaxOffsetRequest(rocketmq.Queue{Topic: topic, Broker: m.Name}))
	if err == nil && answer.Version < instance.FirstVersion5 {
		err = fmt.Errorf("%w: over TLS, RocketMQ 4.9 cuts short its answers to lookups by id and key", rocketmq.ErrUnsupported)
	}
	return err
}

// byKey returns the records in the index that really match, and whether the
// broker may have left some out.
func (m master) byKey(ctx context.Context, topic, key string, matches func(*rocketmq.Record) bool) (_ []rocketmq.Record, full bool, _ error) {
	answer, err := m.call(ctx, protocol.KeyRequest(topic, key))
	if instance.HasCode(err, rocketmq.CodeQueryNotFound) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	records, err := protocol.DecodeRecords(answer.Body, m.Name, m.Namespace)
	full = len(records) >= protocol.MaxKeyMatches
	records = slices.DeleteFunc(records, func(r rocketmq.Record) bool { return r.Queue.Topic != m.Namespace.Strip(topic) || !matches(&r) })
	// A message that repeats a key is indexed twice.
	return slices.CompactFunc(records, func(a, b rocketmq.Record) bool { return a.LogOffset == b.LogOffset && a.Offset == b.Offset }), full, err
}

// mayBeAt reports whether the broker may have stored a message under that
// address. Only the port counts for a broker that is known by a host name.
func (m master) mayBeAt(host netip.AddrPort) bool {
	for _, addr := range m.Addrs {
		if known, err := netip.ParseAddrPort(addr); known == host || err != nil && strings.HasSuffix(addr, fmt.Sprintf(":%d", host.Port())) {
			return true
		}
	}
	return false
}

// view returns the record at a position of the commit log, if it is one of topic.
func (m master) view(ctx context.Context, topic string, logOffset int64) (record rocketmq.Record, ok bool, err error) {
	answer, err := m.call(ctx, protocol.ViewRequest(topic, logOffset))
	if answer != nil && protocol.IsNoSuchRecord(answer) {
		return record, false, nil
	} else if err != nil {
		return record, false, err
	}
	stored, err := protocol.AppendStored(nil, answer.Body)
	if len(stored) == 0 {
		return record, false, err
	}
	record, err = m.decode(&stored[0])
	return record, record.Queue.Topic == m.Namespace.Strip(topic), err
}

// MessageAt returns the message at an offset of a queue, or [ErrMessageNotFound].
func (a *Admin) MessageAt(ctx context.Context, q rocketmq.Queue, offset int64) (rocketmq.Record, error) {
	c, topic, err := a.openTopic(q.Topic)
	if err != nil {
		return rocketmq.Record{}, err
	}
	if offset < 0 || q.ID < 0 {
		return rocketmq.Record{}, protocol.Invalid("offset", "%v at %d has a negative part", q, offset)
	}
	atCluster := rocketmq.Queue{Topic: topic, Broker: strings.TrimSpace(q.Broker), ID: q.ID}
	m, err := c.masterOf(ctx, atCluster)
	if err != nil {
		return rocketmq.Record{}, err
	}
	stored, _, err := m.pull(ctx, atCluster, offset, 1)
	if err != nil {
		return rocketmq.Record{}, fmt.Errorf("admin: read %v at %d: %w", q, offset, err)
	}
	if len(stored) == 0 || stored[0].Offset != offset {
		return rocketmq.Record{}, fmt.Errorf("%w: %v holds nothing at %d", ErrMessageNotFound, q, offset)
	}
	record, err := m.decode(&stored[0])
	record.Queue = c.shown(atCluster) // a static topic's record names the broker's own queue
	return record, err
}

// masterOf returns the broker that serves q.
func (c cluster) masterOf(ctx context.Context, q rocketmq.Queue) (master, error) {
	host := q.Broker
	if protocol.IsLogical(q) {
		route, err := c.route(ctx, q.Topic)
		if err != nil {
			return master{}, err
		}
		host = cmp.Or(route.Host(q), host)
	}
	brokers, err := c.brokers(ctx, OnBrokers(host))
	if err != nil {
		return master{}, err
	}
	return master{c, brokers[0]}, nil
}

// pull returns messages from offset on, and where the next ones start. It
// leaves no trace on any of the application's groups.
func (m master) pull(ctx context.Context, q rocketmq.Queue, offset int64, count int) (stored []protocol.Stored, next int64, err error) {
	answer, err := m.call(ctx, protocol.Pull{Group: protocol.ToolsGroup, Queue: q, Offset: offset, Count: count, Subscription: protocol.Unfiltered(q.Topic)}.Command())
	if answer == nil {
		return nil, 0, err
	}
	pulled, err := protocol.ParsePull(answer, m.addr())
	if err != nil {
		return nil, 0, err
	}
	stored, err = protocol.AppendStored(nil, pulled.Body)
	for i := range stored {
		stored[i].Offset += pulled.OffsetDelta
	}
	// A batch that was stored as one record comes whole.
	return slices.DeleteFunc(stored, func(s protocol.Stored) bool { return s.Offset < offset }), pulled.Next, err
}

// decode returns the record, with its body as stored if there is an error.
func (m master) decode(s *protocol.Stored) (record rocketmq.Record, err error) {
	decoder := protocol.RecordDecoder{Broker: m.Name, Namespace: m.Namespace}
	if err = decoder.Decode(s, &record); err != nil {
		err = fmt.Errorf("admin: decode %v at %d: %w", record.Queue, record.Offset, err)
	}
	return record, err
}
