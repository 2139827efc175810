package realcluster

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

//go:embed peer/*.java
var javaSources embed.FS

func cacheDir(name string) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("realcluster: %w", err)
	}
	dir := filepath.Join(root, "rocketmq-realcluster", name)
	return dir, os.MkdirAll(dir, 0o700)
}

// cached returns the named folder in a version's cache, having build fill it if it is not there yet. One process
// builds at a time, whatever the version, since Maven does not lock its own cache. The folder appears only when it is complete.
func cached(ctx context.Context, version Version, name string, build func(dir string) error) (_ string, err error) {
	parent, err := cacheDir(string(version))
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, name)
	lock := flock.New(filepath.Join(filepath.Dir(parent), "build.lock"))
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

// compileJava returns the folder of the classes built from the sources in a folder of files, against the jars in lib.
// It is named after their contents.
func compileJava(ctx context.Context, version Version, lib string, files embed.FS, folder string) (string, error) {
	entries, err := files.ReadDir(folder)
	if err != nil {
		return "", err
	}
	sources := map[string]string{}
	digest := sha256.New()
	for _, entry := range entries {
		source, err := files.ReadFile(folder + "/" + entry.Name())
		if err != nil {
			return "", err
		}
		digest.Write(source)
		sources[entry.Name()] = string(source)
	}
	return cached(ctx, version, fmt.Sprintf("%s-%x", folder, digest.Sum(nil)[:8]), func(dir string) error {
		args := []string{"-J-XX:TieredStopAtLevel=1", "-encoding", "UTF-8", "-proc:none", "-cp", filepath.Join(lib, "*")}
		for name, source := range sources {
			if version == V5 { // ships fastjson 2, which has the same calls under another name
				source = strings.ReplaceAll(source, "com.alibaba.fastjson.", "com.alibaba.fastjson2.")
			}
			if err := os.WriteFile(filepath.Join(dir, name), []byte(source), 0o600); err != nil {
				return err
			}
			args = append(args, name)
		}
		return runTool(ctx, dir, "javac", args...)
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
