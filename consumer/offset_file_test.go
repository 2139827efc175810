package consumer

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/rocketmq/rocketmq"
)

func sampleOffsetFile(t testing.TB) string {
	data, err := os.ReadFile("testdata/offsets-v1.json")
	require.NoError(t, err)
	return strings.ReplaceAll(string(data), "\r", "")
}

func offsetFileWith(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "offsets.json")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func openedStore(t *testing.T, path string) *localFileOffsetStore {
	store := newLocalFileOffsetStore(testGroup)
	require.NoError(t, store.open(path, nil))
	t.Cleanup(func() { assert.NoError(t, store.close()) })
	return store
}

func TestOffsetFileOfVersion1OpensHoweverItWasSaved(t *testing.T) {
	sample := sampleOffsetFile(t)
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for name, content := range map[string]string{"as written": sample, "CRLF": crlf, "UTF-8 with a mark": "\uFEFF" + crlf, "UTF-16": utf16} {
		t.Run(name, func(t *testing.T) {
			path := offsetFileWith(t, content)
			assert.Equal(t, map[rocketmq.Queue]int64{queue0: 7, {Topic: testTopic, Broker: "broker-a", ID: 1}: 0}, openedStore(t, path).file.offsets)
			written, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, sample, string(written))
		})
	}
}

func TestBadOffsetFileIsNamedAndLeftAlone(t *testing.T) {
	sample := sampleOffsetFile(t)
	edited := func(from, to string) string { return strings.Replace(sample, from, to, 1) }
	for name, test := range map[string]struct{ content, reason string }{
		"empty":           {"", "line 1"},
		"zeroed":          {"\x00\x00\x00\x00", "line 1"},
		"cut short":       {sample[:len(sample)/2], "unexpected end"},
		"stray comma":     {edited(`"offset": 7`, `"offset": 7,`), "line 14"},
		"twice over":      {sample + sample, "after top-level value"},
		"null":            {"null", `"version"`},
		"Java's":          {`{"offsetTable":{}}`, `"version"`},
		"newer":           {`{"version":2,"offsets":{"new":"shape"}}`, "version 2, from a newer release"},
		"no offsets":      {`{"version":1,"group":"billing"}`, `"offsets"`},
		"misspelt":        {edited(`"offset": 7`, `"ofset": 7`), "ofset"},
		"null offset":     {edited(`"offset": 7`, `"offset": null`), "entry 1"},
		"negative":        {edited(`"offset": 7`, `"offset": -1`), "entry 1"},
		"queue twice":     {edited(`"queue": 1`, `"queue": 0`), "orders@broker-a#0 twice"},
		"another group's": {edited("billing", "shipping"), "group shipping"},
	} {
		t.Run(name, func(t *testing.T) {
			path := offsetFileWith(t, test.content)
			err := newLocalFileOffsetStore(testGroup).open(path, nil)
			require.ErrorIs(t, err, ErrBadOffsetFile)
			assert.ErrorContains(t, err, filepath.Base(path))
			assert.ErrorContains(t, err, test.reason)
			after, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, test.content, string(after))

			require.NoError(t, os.Remove(path))
			openedStore(t, path) // the refusal kept no lock
		})
	}
}

func TestConcurrentSavesShareAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "offsets.json")
		store, writes := openedStore(t, path), 0
		store.replace = func(path string, data []byte) error {
			writes++
			time.Sleep(time.Millisecond)
			return replaceFile(path, data)
		}
		var saves sync.WaitGroup
		for id := range 640 {
			saves.Go(func() {
				assert.NoError(t, store.Save(t.Context(), rocketmq.Queue{Topic: testTopic, Broker: "broker-a", ID: id}, int64(id)))
			})
		}
		saves.Wait()
		assert.LessOrEqual(t, writes, 2, "the first call's, and one for all that came during it")
		file, err := readOffsetFile(path)
		require.NoError(t, err)
		assert.Len(t, file.offsets, 640)
	})
}

func TestFailedSaveKeepsTheOldFileAndIsMadeUpFor(t *testing.T) {
	path := offsetFileWith(t, sampleOffsetFile(t))
	store := openedStore(t, path)
	onDisk := func() int64 {
		file, err := readOffsetFile(path)
		require.NoError(t, err)
		return file.offsets[queue0]
	}
	require.NoError(t, os.Mkdir(path+".tmp", 0o700))
	require.Error(t, store.Save(t.Context(), queue0, 8))
	assert.EqualValues(t, 7, onDisk())

	require.NoError(t, os.Remove(path+".tmp"))
	require.NoError(t, store.Save(t.Context(), queue0, 8))
	assert.EqualValues(t, 8, onDisk())

	require.NoError(t, store.close())
	require.ErrorIs(t, store.Save(t.Context(), queue0, 9), rocketmq.ErrClosed)
	assert.EqualValues(t, 8, onDisk())
}

func TestOffsetFileIsGuardedUnderEveryName(t *testing.T) {
	path, link := offsetFileWith(t, sampleOffsetFile(t)), filepath.Join(t.TempDir(), "link.json")
	if err := os.Symlink(path, link); errors.Is(err, os.ErrPermission) {
		t.Skip("this account cannot make links")
	}
	openedStore(t, link)
	require.ErrorIs(t, newLocalFileOffsetStore(testGroup).open(path, nil), ErrOffsetFileInUse)
}

func FuzzOffsetFile(f *testing.F) {
	f.Add([]byte(sampleOffsetFile(f)))
	f.Add([]byte("\uFEFF{\"version\":1,\"group\":\"g\",\"offsets\":[]}"))
	f.Add([]byte("\xFF\xFE{\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := decodeOffsetFile(data)
		if err != nil {
			return
		}
		encoded, err := file.encode()
		require.NoError(t, err)
		again, err := decodeOffsetFile(encoded)
		require.NoError(t, err)
		require.Equal(t, file.group, again.group)
		require.Equal(t, file.offsets, again.offsets)
	})
}
