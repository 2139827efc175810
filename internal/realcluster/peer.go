package realcluster

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// Peer drives the Java client of the cluster's own version. It is safe for concurrent use. The client has its stock
// settings, except that it refreshes routes, rebalances and commits every second and waits 30 s for a send.
type Peer struct {
	jvm    *peerJVM
	access Access
}

// Access says where a peer's clients connect, and as whom.
type Access struct {
	// NameServer defaults to the cluster's name servers. The proxy's address sends everything through the proxy.
	NameServer string
	// Namespace prefixes topics and groups on the wire.
	Namespace string
	// Key and Secret sign requests. Without a Key nothing is signed.
	Key, Secret string
}

// JavaError is an exception that the Java client threw.
type JavaError struct {
	// Exception holds the class and message of the exception and of its causes.
	Exception string
}

// Error returns the exception's text.
func (e *JavaError) Error() string { return "realcluster: Java peer: " + e.Exception }

// Codec is a way to compress a body. The clients of both versions have all three.
type Codec string

// The codecs, by their Java names.
const (
	Zlib Codec = "ZLIB"
	LZ4  Codec = "LZ4"
	Zstd Codec = "ZSTD"
)

// Message is a message for the Java client to send.
type Message struct {
	Topic string
	Tag   string
	Keys  []string
	// Properties are set unchecked, so they may hold system properties such as TIMER_DELIVER_MS.
	Properties map[string]string
	Flag       int32
	Body       []byte
	// Codec compresses the body whatever its size. Without one, Java uses zlib from 4 KiB.
	Codec      Codec
	DelayLevel int
	// ShardingKey picks the queue through SelectMessageQueueByHash. Java does not send the key itself.
	ShardingKey string
}

// Sent tells where the Java client stored a message.
type Sent struct {
	ID      string
	Status  string // SEND_OK, or why the message is stored but unconfirmed
	Broker  string
	QueueID int
	Offset  int64
}

// Received is a message as the Java client hands it to an application.
type Received struct {
	ID           string
	Topic        string
	Tag          string
	Keys         []string
	Properties   map[string]string // system properties included
	Flag         int32
	Body         []byte
	Broker       string
	QueueID      int
	Offset       int64
	Retries      int
	SysFlag      int32
	BornMillis   int64
	StoredMillis int64
}

// Peer returns the cluster's Java client, which signs with AccessKey if the cluster has ACL. The first call starts
// the one JVM that all calls share and that ends with the cluster.
func (c *Cluster) Peer(ctx context.Context) (*Peer, error) {
	c.peerMu.Lock()
	defer c.peerMu.Unlock()
	if c.closed {
		return nil, errors.New("realcluster: the cluster is closed")
	}
	if c.peer == nil {
		jvm, err := c.startPeerJVM(ctx)
		if err != nil {
			return nil, err
		}
		c.peer = &Peer{jvm: jvm, access: Access{NameServer: c.nameServerList()}}
		if c.cfg.ACL {
			c.peer.access.Key, c.peer.access.Secret = AccessKey, SecretKey
		}
	}
	return c.peer, nil
}

// With returns a peer in the same JVM whose clients connect as access says. Credentials do not carry over.
func (p *Peer) With(access Access) *Peer {
	access.NameServer = cmp.Or(access.NameServer, p.access.NameServer)
	return &Peer{jvm: p.jvm, access: access}
}

// Send sends the messages one after another, each synchronously, and stops at the first failure.
func (p *Peer) Send(ctx context.Context, messages ...Message) ([]Sent, error) {
	if len(messages) == 0 {
		return nil, nil
	}
	return call[[]Sent](ctx, p.jvm, command{Op: "send", Access: p.access, Messages: messages})
}

// Request sends a request and returns the reply, for which Java waits up to timeout.
func (p *Peer) Request(ctx context.Context, message Message, timeout time.Duration) (Received, error) {
	cmd := command{Op: "request", Access: p.access, Messages: []Message{message}, TimeoutMillis: timeout.Milliseconds()}
	return call[Received](ctx, p.jvm, cmd)
}
