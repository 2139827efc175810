package consumer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/gofrs/flock"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
)

// Errors with which a broadcast consumer's Start refuses its offset file. The message names the file.
var (
	// ErrOffsetFileInUse means that another consumer, in this process or another, has the file open.
	ErrOffsetFileInUse = errors.New("rocketmq: the offset file is in use")
	// ErrBadOffsetFile means that the file is damaged, of a newer version or another group's. It is left as it is.
	ErrBadOffsetFile = errors.New("rocketmq: unusable offset file")
)

// localFileOffsetStore is RocketMQ's LocalFileOffsetStore: it keeps one
// broadcast member's offsets in a file, which it holds from open to close.
type localFileOffsetStore struct {
	group   string
	replace func(path string, data []byte) error

	// writing is held during all I/O, and taken before mu.
	writing instance.Turn
	path    string
	guard   *flock.Flock
	written uint64 // the changes that the file holds

	mu      sync.Mutex
	file    offsetFile
	changes uint64
	notOpen error
}

func newLocalFileOffsetStore(group string) *localFileOffsetStore {
	return &localFileOffsetStore{group: group, replace: replaceFile, writing: instance.NewTurn(), notOpen: ErrNotStarted}
}

func (s *localFileOffsetStore) open(path string, servers []string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	// All names of one file must lead to one lock, wherever the process moves later.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	// The lock has a file of its own, because each write replaces the other.
	guard, locked := flock.New(path+".lock"), false
	if err == nil {
		locked, err = guard.TryLock()
	}
	if err != nil {
		return fmt.Errorf("rocketmq: opening the offset file: %w", err)
	}
	if !locked {
		return fmt.Errorf("%w: %s; give each broadcast member on this machine its own client.WithInstanceName or consumer.WithOffsetFile", ErrOffsetFileInUse, path)
	}

	file, err := readOffsetFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = offsetFile{group: s.group, offsets: make(map[rocketmq.Queue]int64)}, nil
	}
	if err == nil && file.group != s.group {
		err = fmt.Errorf("%w: %s: it belongs to group %s, not %s", ErrBadOffsetFile, path, file.group, s.group)
	}
	if s.path = path; servers != nil {
		file.servers = servers
	}
	if err == nil {
		err = s.write(file) // a full or read-only disk fails Start, not the first commit
	}
	if err != nil {
		return errors.Join(err, guard.Unlock())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.guard, s.file, s.notOpen = guard, file, nil
	return nil
}

// close waits for a write in progress. None follows it.
func (s *localFileOffsetStore) close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.notOpen != nil {
		return nil
	}
	s.notOpen = rocketmq.ErrClosed
	return s.guard.Unlock()
}

func (s *localFileOffsetStore) Load(_ context.Context, q rocketmq.Queue) (int64, bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	offset, found := s.file.offsets[q]
	return offset, found, s.notOpen
}

// Save returns when the offset is on disk. The calls that arrive during one
// write share the next.
func (s *localFileOffsetStore) Save(_ context.Context, q rocketmq.Queue, offset int64) error {
	s.mu.Lock()
	if err := s.notOpen; err != nil {
		s.mu.Unlock()
		return err
	}
	if old, found := s.file.offsets[q]; !found || old != offset {
		s.file.offsets[q] = offset
		s.changes++
	}
	needed := s.changes
	s.mu.Unlock()

	s.writing.Lock()
	defer s.writing.Unlock()
	if s.written >= needed {
		return nil
	}
	s.mu.Lock()
	file, changes, err := s.file, s.changes, s.notOpen
	file.offsets = maps.Clone(file.offsets)
	s.mu.Unlock()
	if err == nil {
		err = s.write(file)
	}
	if err == nil {
		s.written = changes
	}
	return err
}

func (s *localFileOffsetStore) write(file offsetFile) error {
	data, err := file.encode()
	if err == nil {
		err = s.replace(s.path, data)
	}
	if err != nil {
		return fmt.Errorf("rocketmq: writing the offset file: %w", err)
	}
	return nil
}

// replaceFile leaves the old content or the new after a crash, and the new once it has returned.
func replaceFile(path string, data []byte) error {
	temporary, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = temporary.Write(data)
	if err = errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	// Windows cannot flush a folder.
	if err := os.Rename(temporary.Name(), path); err != nil || runtime.GOOS == "windows" {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
