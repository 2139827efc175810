// Package connect opens this library's client for the driver and for its own worker.
package connect

import (
	"github.com/rocketmq/rocketmq/client"
	"github.com/rocketmq/rocketmq/internal/bench/job"
)

// Client returns a client with default settings and the given access.
func Client(access job.Access) (*client.Client, error) {
	options := []client.Option{client.WithNameServers(access.NameServer)}
	if access.AccessKey != "" {
		options = append(options, client.WithCredentials(access.AccessKey, access.SecretKey))
	}
	config, err := access.TLS()
	if err != nil {
		return nil, err
	}
	if config != nil {
		options = append(options, client.WithTLS(config))
	}
	return client.New(options...)
}
