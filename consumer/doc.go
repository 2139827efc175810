// Package consumer receives messages: [NewPush] calls a handler for them,
// [NewPop] does so with RocketMQ 5's leases, and [NewPull] lets the application poll.
//
// Every message arrives as a [Delivery], and is finished in one of three ways:
// acknowledged, stored for a retry, or dead-lettered. The offset that is
// committed for a queue is that of its oldest unfinished message, so a crash
// can repeat messages but never skips one.
package consumer
