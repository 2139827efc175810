package realcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Admin runs mqadmin with args, for example "topicRoute", "-t", "orders", and returns its standard output.
// The name servers, credentials and certificates are supplied. Each call starts a JVM, which takes a second or two.
// On a busy machine the tool can miss its own limits of 3 to 5 s, and then it is run again.
func (c *Cluster) Admin(ctx context.Context, args ...string) (output string, err error) {
	for range 12 {
		output, err = c.runAdmin(ctx, args)
		if err == nil || !adminTimeout.MatchString(err.Error()) {
			break
		}
	}
	return output, err
}

var adminTimeout = regexp.MustCompile(`Remoting(Timeout|Connect)Exception`)

func (c *Cluster) runAdmin(ctx context.Context, args []string) (_ string, err error) {
	home, err := os.MkdirTemp(c.dir, "mqadmin-")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(home)) }()
	if err := c.writeHome(home, "OFF"); err != nil {
		return "", err
	}
	cmd := c.java(home, slices.Concat(quickJVMFlags, []string{"AdminMain"}, args)...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	run, err := spawn(cmd)
	if err != nil {
		return "", err
	}
	select {
	case <-run.exited:
		err = run.err
	case <-ctx.Done():
		run.kill()
		err = ctx.Err()
	}
	// mqadmin exits with 0 after most failures, and only prints them.
	if err == nil && (strings.Contains(stderr.String(), "Exception") || strings.HasPrefix(stdout.String(), "The sub command")) {
		err = errors.New("command failed")
	}
	if err != nil {
		return stdout.String(), fmt.Errorf("realcluster: mqadmin %s: %w\n%s%s", strings.Join(args, " "), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}
