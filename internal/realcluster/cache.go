package realcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

func cacheDir(name string) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("realcluster: %w", err)
	}
	dir := filepath.Join(root, "rocketmq-realcluster", name)
	return dir, os.MkdirAll(dir, 0o700)
}

// cached returns the named folder in a version's cache, having build fill it if it is not there yet. One process
// builds at a time, and the folder appears only when it is complete.
func cached(ctx context.Context, version Version, name string, build func(dir string) error) (_ string, err error) {
	parent, err := cacheDir(string(version))
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, name)
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return "", fmt.Errorf("realcluster: lock %s: %w", dir, err)
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	partial := dir + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.Mkdir(partial, 0o700)); err != nil {
		return "", err
	}
	if err := build(partial); err != nil {
		return "", err
	}
	return dir, os.Rename(partial, dir)
}

// fetchJars returns the folder that holds a version's servers, tools and client with all that they depend on.
func fetchJars(ctx context.Context, version Version) (string, error) {
	return cached(ctx, version, "lib", func(dir string) error {
		artifacts := []string{"namesrv", "broker", "tools", "client"}
		if version == V5 {
			artifacts = append(artifacts, "proxy")
		}
		var pom strings.Builder
		pom.WriteString("<project><modelVersion>4.0.0</modelVersion><groupId>realcluster</groupId>" +
			"<artifactId>jars</artifactId><version>1</version><dependencies>\n")
		for _, artifact := range artifacts {
			fmt.Fprintf(&pom, "<dependency><groupId>org.apache.rocketmq</groupId>"+
				"<artifactId>rocketmq-%s</artifactId><version>%s</version></dependency>\n", artifact, version)
		}
		pom.WriteString("</dependencies></project>\n")
		if err := os.WriteFile(filepath.Join(dir, "pom.xml"), []byte(pom.String()), 0o600); err != nil {
			return err
		}
		return runTool(ctx, dir, "mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory="+dir)
	})
}

func runTool(ctx context.Context, dir, tool string, args ...string) error {
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("realcluster: %s: %w\n%s", tool, err, output)
	}
	return nil
}
