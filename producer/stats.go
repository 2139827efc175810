package producer

// Stats is a snapshot of a producer's counters.
type Stats struct {
	// Stored and Failed count messages by outcome. Unconfirmed ones are stored.
	Stored, Failed int64
	// Requests counts the attempts, each with one message or one batch, and
	// Retries those that were repeats.
	Requests, Retries int64
	// BytesSent is the size of the requests' messages, after compression.
	BytesSent int64
	// Buffered and BufferedBytes are the messages that have no outcome yet.
	Buffered, BufferedBytes int
	// InFlight is the requests that have no answer yet.
	InFlight int
}

// Stats returns the producer's counters, all from the same moment.
func (p *Producer) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.stats
	stats.Buffered, stats.BufferedBytes, stats.InFlight = p.buffered.messages, p.buffered.bytes, len(p.flying)
	return stats
}
