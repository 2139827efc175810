package realcluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// logbackXML sends every log to standard error. RocketMQ 5 shades logback under another package.
const logbackXML = `<configuration>
  <appender name="err" class="%sch.qos.logback.core.ConsoleAppender">
    <target>System.err</target>
    <encoder><pattern>%%d{HH:mm:ss.SSS} %%p %%c - %%m%%n</pattern><charset>UTF-8</charset></encoder>
  </appender>
  <logger name="RocketmqTransaction" level="ERROR"/>
  <root level="%s"><appender-ref ref="err"/></root>
</configuration>
`

var quickJVMFlags = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms32m", "-Xmx512m", "-XX:MaxDirectMemorySize=1g"}

// writeHome makes the folder that serves one JVM as ROCKETMQ_HOME, home directory and temporary directory.
func (c *Cluster) writeHome(home, logLevel string) error {
	files := map[string]string{}
	if c.cfg.Version == V4 {
		for _, name := range []string{"logback", "logback_namesrv", "logback_broker", "logback_tools"} {
			files[name+".xml"] = fmt.Sprintf(logbackXML, "", logLevel)
		}
	} else {
		files["logback.xml"] = fmt.Sprintf(logbackXML, "org.apache.rocketmq.logging.", logLevel)
	}
	if c.cfg.ACL {
		files["tools.yml"] = fmt.Sprintf("accessKey: %s\nsecretKey: %s\n", AccessKey, SecretKey)
		files["plain_acl.yml"] = fmt.Sprintf("accounts:\n- accessKey: %s\n  secretKey: %s\n  admin: true\n", AccessKey, SecretKey)
	}
	conf := filepath.Join(home, "conf")
	if err := os.MkdirAll(conf, 0o700); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(conf, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// java prepares a JVM that keeps its files in home and knows no host but the cluster's.
// args are more JVM flags, the main class and its arguments.
func (c *Cluster) java(home string, args ...string) *exec.Cmd {
	logback := filepath.Join(home, "conf", "logback.xml")
	cmd := exec.Command("java", slices.Concat([]string{
		"-XX:-UsePerfData",
		"--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
		"--add-opens=java.base/java.nio=ALL-UNNAMED",
		"--add-opens=java.base/jdk.internal.ref=ALL-UNNAMED",
		"-Dfile.encoding=UTF-8",
		"-Djava.net.preferIPv4Stack=true",
		"-Duser.home=" + home,
		"-Djava.io.tmpdir=" + home,
		"-Dlogback.configurationFile=" + logback,
		"-Drmq.logback.configurationFile=" + logback,
		"-Drocketmq.client.logUseSlf4j=true",
		"-Drocketmq.namesrv.addr=" + c.nameServerList(),
		"-Drocketmq.namesrv.domain=" + loopback,
		"-Drocketmq.broker.diskSpaceCleanForciblyRatio=0.98",
		"-Drocketmq.broker.diskSpaceWarningLevelRatio=0.99",
		"-cp", c.classPath,
	}, c.tlsFlags(), args)...)
	cmd.Dir = home
	// The locale decides how Java decodes its arguments.
	cmd.Env = append(os.Environ(), "ROCKETMQ_HOME="+home, "NAMESRV_ADDR="+c.nameServerList(), "LC_ALL=C.UTF-8")
	return cmd
}

// child is one run of a program.
type child struct {
	process *os.Process
	exited  chan struct{}
	err     error // how it ended; set before exited closes
}

// spawn starts cmd so that, where the system allows, it cannot outlive this process.
func spawn(cmd *exec.Cmd) (*child, error) {
	cmd.SysProcAttr = dieWithParent()
	ch := &child{exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux takes the thread that forked for the parent, so that thread must last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			ch.err = cmd.Wait()
			close(ch.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("realcluster: start %s: %w", cmd.Args[0], err)
	}
	ch.process = cmd.Process
	return ch, nil
}

func (ch *child) running() bool {
	if ch == nil {
		return false
	}
	select {
	case <-ch.exited:
		return false
	default:
		return true
	}
}

// kill ends the child, if it still runs, and waits for it.
func (ch *child) kill() {
	if ch.running() {
		_ = ch.process.Kill() // fails only when the child has just exited
		<-ch.exited
	}
}

// logTail returns the end of a log, for an error message.
func logTail(path string) string {
	const maxLines = 40
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-maxLines):], "\n")
}
