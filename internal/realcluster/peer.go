package realcluster

// Peer is the Java client.
type Peer struct{}

func (*Peer) close() error { return nil }
