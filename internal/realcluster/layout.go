package realcluster

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	loopback     = "127.0.0.1"
	settingsFile = "conf/server.conf"

	innerCredentials = `{"accessKey":"` + AccessKey + `","secretKey":"` + SecretKey + `"}`
)

// settings are a server's options by name. Each version ignores the names that it does not know.
type settings map[string]string

// testSettings switch on the features that tests use, shorten their waits and shrink the store's files.
var testSettings = settings{
	"enablePropertyFilter": "true",
	"traceTopicEnable":     "true",
	"recallMessageEnable":  "true",
	"enablePopBatchAck":    "true",

	"messageDelayLevel":        "1s 2s " + strings.Repeat("1s ", 15) + "1h",
	"transactionTimeOut":       "1000",
	"transactionCheckInterval": "1000",
	"reviveQueueNum":           "1",
	"reviveInterval":           "500",
	"reviveScanTime":           "1000",
	"haSendHeartbeatInterval":  "500", // a replica gets nothing before its first heartbeat

	// 5.5.1 spins a core for good once this interval passes after a transaction. So outcomes are written by size, at once.
	"transactionOpBatchInterval": "2000000000",
	"transactionOpMsgMaxSize":    "1",

	// On a loaded test machine a broker would otherwise answer "busy" at random.
	"brokerFastFailureEnable":     "false",
	"osPageCacheBusyTimeOutMills": "30000",

	"mappedFileSizeCommitLog":    "67108864",
	"mappedFileSizeConsumeQueue": "600000",
	"mappedFileSizeTimerLog":     "10485760",
	"compactionMappedFileSize":   "10485760",
	"maxHashSlotNum":             "10000",
	"maxIndexNum":                "100000",
	"timerFlushIntervalMs":       "600000", // each flush scans the whole timer wheel
}

var acl2Settings = settings{
	"authenticationEnabled":                "true",
	"authenticationMetadataProvider":       "org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider",
	"authorizationEnabled":                 "true",
	"authorizationMetadataProvider":        "org.apache.rocketmq.auth.authorization.provider.LocalAuthorizationMetadataProvider",
	"initAuthenticationUser":               `{"username":"` + AccessKey + `","password":"` + SecretKey + `"}`,
	"innerClientAuthenticationCredentials": innerCredentials,
}

func (s settings) properties() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s)) {
		fmt.Fprintf(&text, "%s=%s\n", name, strings.ReplaceAll(s[name], `\`, `\\`))
	}
	return text.String()
}

// layOut gives every server its ports, folder and settings. Nothing runs yet.
func (c *Cluster) layOut() error {
	for i := range c.cfg.NameServers {
		port := 0
		if i == 0 {
			port = c.cfg.NameServerPort
		}
		p, err := c.newProcess(nameServerRole, fmt.Sprintf("namesrv-%d", i+1), port)
		if err != nil {
			return err
		}
		c.nameServers = append(c.nameServers, p)
		c.addrs = append(c.addrs, p.Addr())
		if err := p.configure(settings{"listenPort": strconv.Itoa(p.port), "bindAddress": loopback}.properties()); err != nil {
			return err
		}
	}
	for _, name := range c.cfg.BrokerNames {
		p, err := c.newProcess(brokerRole, name, 0)
		if err != nil {
			return err
		}
		c.masters = append(c.masters, p)
		if err := p.configure(c.brokerSettings(name, p.port).properties()); err != nil {
			return err
		}
	}
	if err := c.layOutReplica(); err != nil {
		return err
	}
	return c.layOutProxy()
}

func (c *Cluster) layOutReplica() (err error) {
	if !c.cfg.Replica {
		return nil
	}
	master := c.cfg.BrokerNames[0]
	if c.replica, err = c.newProcess(brokerRole, master+"-replica", 0); err != nil {
		return err
	}
	s := c.brokerSettings(master, c.replica.port)
	s["brokerId"], s["brokerRole"] = "1", "SLAVE"
	if c.cfg.Version == V4 {
		// Told where its master is, a 4.9 replica follows at once. A 5.x one would never follow: it reads the
		// setting before its replication client exists.
		s["haMasterAddress"] = net.JoinHostPort(loopback, strconv.Itoa(c.masters[0].port+1))
	}
	return c.replica.configure(s.properties())
}

func (c *Cluster) layOutProxy() (err error) {
	if !c.cfg.Proxy {
		return nil
	}
	if c.proxy, err = c.newProcess(proxyRole, "proxy", 0); err != nil {
		return err
	}
	s := settings{
		"proxyMode":           "CLUSTER",
		"rocketMQClusterName": ClusterName,
		"namesrvAddr":         c.nameServerList(),
		"localServeAddr":      loopback,
		"remotingAccessAddr":  loopback,
		"remotingListenPort":  strconv.Itoa(c.proxy.port),
		"grpcServerPort":      strconv.Itoa(c.proxy.port + 1),
	}
	if c.cfg.TLS {
		s["tlsTestModeEnable"] = "false"
		s["tlsKeyPath"], s["tlsCertPath"] = filepath.Join(c.dir, keyFile), filepath.Join(c.dir, certFile)
	}
	if c.cfg.ACL {
		s["authenticationEnabled"], s["authorizationEnabled"] = "true", "true"
		s["authenticationMetadataProvider"] = "org.apache.rocketmq.proxy.auth.ProxyAuthenticationMetadataProvider"
		s["authorizationMetadataProvider"] = "org.apache.rocketmq.proxy.auth.ProxyAuthorizationMetadataProvider"
		s["enableAclRpcHookForClusterMode"], s["innerClientAuthenticationCredentials"] = "true", innerCredentials
	}
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return c.proxy.configure(string(text))
}

func (c *Cluster) brokerSettings(name string, port int) settings {
	s := settings{
		"brokerClusterName": ClusterName,
		"brokerName":        name,
		"namesrvAddr":       c.nameServerList(),
		"listenPort":        strconv.Itoa(port),
		"haListenPort":      strconv.Itoa(port + 1),
		"bindAddress":       loopback,
		"brokerIP1":         loopback,
		"brokerIP2":         loopback,
		// A broker measures the whole partition, and by default deletes live messages once that is 85% full.
		"diskMaxUsedSpaceRatio":   "95",
		"cleanFileForciblyEnable": "false",
	}
	if !c.cfg.Benchmark {
		maps.Copy(s, testSettings)
	}
	if c.cfg.Replica {
		s["slaveReadEnable"] = "true"
	}
	if c.cfg.SyncFlush {
		s["flushDiskType"] = "SYNC_FLUSH"
	}
	switch {
	case c.cfg.ACL && c.cfg.Version == V4:
		s["aclEnable"] = "true"
	case c.cfg.ACL:
		maps.Copy(s, acl2Settings)
	}
	maps.Copy(s, c.cfg.Settings)
	return s
}

func (c *Cluster) nameServerList() string { return strings.Join(c.addrs, ";") }
