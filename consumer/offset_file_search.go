package consumer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rocketmq/rocketmq/internal/instance"
)

// clusterServers returns the addresses of all name servers and brokers, sorted.
// They stand in for the id that a cluster lacks: most are named DefaultCluster.
func clusterServers(ctx context.Context, i *instance.Instance) ([]string, error) {
	servers, err := i.NameServers(ctx)
	if err != nil {
		return nil, err
	}
	info, err := i.ClusterInfo(ctx)
	if err != nil && !instance.IsRefusal(err) { // a proxy lists no brokers
		return nil, err
	}
	for _, broker := range info.Brokers {
		for _, addr := range broker.Addrs {
			servers = append(servers, addr)
		}
	}
	slices.Sort(servers)
	return slices.Compact(servers), nil
}

// offsetFolderName is readable, and valid and distinct on every file system.
func offsetFolderName(group, tenant, instanceName string) string {
	readable := strings.ReplaceAll(group[:min(len(group), 64)], "|", "_")
	return readable + "-" + digest(group, tenant, instanceName)
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// findOffsetFile returns the file that has most servers in common with the
// cluster, or a new name if none has any. So servers can come and go.
func findOffsetFile(folder string, servers []string) (path string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("rocketmq: looking for an offset file: %w", err)
	}
	var unreadable error
	most := 0
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		candidate := filepath.Join(folder, entry.Name())
		file, err := readOffsetFile(candidate)
		unreadable = errors.Join(unreadable, err)
		shared := slices.DeleteFunc(file.servers, func(addr string) bool { return !slices.Contains(servers, addr) })
		if len(shared) > most {
			path, most = candidate, len(shared)
		}
	}
	if path != "" {
		return path, nil
	}
	// A file that cannot be read may be this cluster's.
	return filepath.Join(folder, digest(servers...)+".json"), unreadable
}
