package consumer

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rocketmq/rocketmq/internal/protocol"
)

// WithBroadcast gives every member of the group every message. A failed message
// is retried by the member that failed it. Offsets are kept in a file under
// ~/.rocketmq_offsets, unless [WithOffsetFile] or [WithOffsetStore] says otherwise.
//
// Members on one machine each need a file of their own, and so their own
// client.WithInstanceName or [WithOffsetFile]. Otherwise the second fails to
// start, with [ErrOffsetFileInUse].
func WithBroadcast() Option {
	return Option{"WithBroadcast", withOffsets, func(s *settings) string {
		s.broadcast = true
		return ""
	}}
}

// WithOffsetFile chooses the file that holds a broadcast consumer's offsets.
// Start creates it and its folder, and two more files beside it, whose names
// end in .lock and .tmp.
func WithOffsetFile(path string) Option {
	return Option{"WithOffsetFile", withOffsets, func(s *settings) string {
		s.offsetFile = path
		return cmp.Or(
			refuseIf(strings.TrimSpace(path) == "", "the path is empty"),
			refuseIf(strings.HasPrefix(filepath.ToSlash(path), "~/"), "only a shell expands ~; use os.UserHomeDir"),
		)
	}}
}

// checkOffsetFile refuses a file that would not be used.
func (s *settings) checkOffsetFile() error {
	if s.offsetFile != "" && (!s.broadcast || s.store != nil) {
		return protocol.Invalid("WithOffsetFile", "it needs WithBroadcast, and cannot be combined with WithOffsetStore")
	}
	return nil
}

// defaultOffsetStore does no I/O.
func (m *member) defaultOffsetStore() OffsetStore {
	if m.settings.broadcast {
		return newLocalFileOffsetStore(m.group)
	}
	return &remoteBrokerOffsetStore{member: m}
}

// openOffsetFile claims and reads the consumer's offset file, if it has one.
func (m *member) openOffsetFile(ctx context.Context) error {
	store, ok := m.store.(*localFileOffsetStore)
	if !ok {
		return nil
	}
	if path := m.settings.offsetFile; path != "" {
		return store.open(path, nil)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return fmt.Errorf("rocketmq: no place for the offsets of %s; use WithOffsetFile: %w", m.group, err)
	}
	servers, err := clusterServers(ctx, m.instance)
	if err != nil {
		return err
	}
	folder := filepath.Join(home, ".rocketmq_offsets", offsetFolderName(m.group, m.instance.Tenant, m.instance.InstanceName))
	path, err := findOffsetFile(folder, servers)
	if err != nil {
		return err
	}
	return store.open(path, servers)
}

func (m *member) closeOffsetFile() {
	if store, ok := m.store.(*localFileOffsetStore); ok {
		m.instance.Report(store.close())
	}
}
