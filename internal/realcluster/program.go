package realcluster

import (
	"context"
	"embed"
	"os"
	"os/exec"
	"path/filepath"
)

// JavaCommand compiles the sources in a folder of files against the cluster's jars, and prepares a JVM for them that
// logs nothing and keeps its files with the cluster's. args are JVM flags, the main class and its arguments.
// The caller starts and ends the JVM.
func (c *Cluster) JavaCommand(ctx context.Context, files embed.FS, folder string, args ...string) (*exec.Cmd, error) {
	lib, err := fetchJars(ctx, c.cfg.Version)
	if err != nil {
		return nil, err
	}
	classes, err := compileJava(ctx, c.cfg.Version, lib, files, folder)
	if err != nil {
		return nil, err
	}
	home, err := os.MkdirTemp(c.dir, folder+"-")
	if err != nil {
		return nil, err
	}
	if err := c.writeHome(home, "OFF"); err != nil {
		return nil, err
	}
	// Java takes the last class path that it is given.
	classPath := classes + string(filepath.ListSeparator) + c.classPath
	return c.java(home, append([]string{"-cp", classPath}, args...)...), nil
}

// AuthorityFile returns the path of the PEM certificate that other processes must trust, or "" without TLS.
func (c *Cluster) AuthorityFile() string {
	if !c.cfg.TLS {
		return ""
	}
	return filepath.Join(c.dir, authorityFile)
}
