package remoting

// OpenCalls counts the requests that c still keeps an entry for.
func OpenCalls(c *Conn) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.calls)
}
