package instance

// Proxied reports whether the brokers are reached through the 5.x proxy. It is
// known once a route has been fetched.
func (i *Instance) Proxied() bool { return i.proxied.Load() }
