// Package e2e holds one suite of scenarios for every kind of cluster, so that a
// difference between the embedded cluster and a real one is a failing test.
//
//	go test ./internal/e2e                                # embedded-4 and embedded-5
//	go test -tags real ./internal/e2e                     # 4.9.7 and 5.5.1
//	go test -tags real ./internal/e2e -run 'TestX/5.5.1'  # one scenario on one of them
//
// With the tag, NAMESRV_ADDR names a running cluster, such as that of `make
// cluster`, to use in place of starting any. Scenarios that need another version
// or a cluster of their own are then skipped.
//
// A scenario runs once for each target, in parallel with all others:
//
//	func TestX(t *testing.T) {
//		forEachCluster(t, func(t *testing.T, c *cluster) {
//			topic, group := c.newTopic(2), c.name("group")
//			p := c.patientProducer(c.newClient())
//			...
//			c.awaitDrained(group, topic)
//		})
//	}
//
// A cluster has two brokers, and real ones are shared, so take every name from
// c.name or c.newTopic. Delay levels are short: 2 is 2 s, 18 is 1 h, and the
// others are 1 s. Arguments after the function say what a scenario needs:
// onlyReal, onlyEmbedded, only4 and only5 choose targets; secured (ACL and TLS)
// and proxied choose another shared cluster; private and privateWith give it a
// cluster of its own, whose servers it may kill, stop and restart. See
// harness_test.go for these, and cluster_test.go for what a cluster offers.
package e2e
