// Package rocketmq holds the types that every role shares: [Message] for what
// is sent, [Record] for what is stored, [Queue], and the errors.
//
// A program builds one client.Client and any number of roles on it: see the
// packages producer, consumer and admin. Package rocketmqtest runs a cluster
// inside a test.
package rocketmq
