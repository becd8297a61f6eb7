//go:build linux || darwin

package files_test

import (
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/tools/files"
)

func TestLinksLeadNeitherOutNorToHiddenFiles(t *testing.T) {
	f := open(t, files.Config{}, map[string]string{"../secret": "s", ".env": "s", ".git/config": "s", "a": "abc"})
	for link, target := range map[string]string{
		"out": "../secret", "absolute": filepath.Join(f.dir, "../secret"), "up": "..",
		"env": ".env", "chain": "env", "git": ".git", "fine": "a", "loop": "loop",
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(f.dir, link)))
	}
	for _, path := range []string{"out", "absolute", "up/secret", "up/absent", "env", "chain", "git/config"} {
		_, err := f.call(f.read, request{Path: path})
		assert.ErrorIs(t, err, errDenied, path)
	}
	_, err := f.call(f.list, request{Path: "git"})
	assert.ErrorIs(t, err, errDenied)
	assert.Equal(t, "abc", f.must(f.read, request{Path: "fine"}))
	assert.Equal(t, "a (3 bytes)\nfine (3 bytes)\n", f.must(f.list, request{}))
}

func TestFIFOIsRefusedWithoutAWriter(t *testing.T) {
	f := open(t, files.Config{}, nil)
	pipe := filepath.Join(f.dir, "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	_, err := f.call(f.read, request{Path: "pipe"})
	assert.ErrorContains(t, err, "pipe, socket or device")
	_, err = f.call(f.list, request{Path: "pipe"})
	assert.ErrorContains(t, err, "pipe, socket or device")
	_, err = f.call(f.read, request{Path: "pipe/below"})
	assert.ErrorContains(t, err, "not a directory")
	_, err = files.Open(files.Config{Root: pipe})
	assert.ErrorContains(t, err, "must be a folder")
}

func TestNameWithALineBreakStaysOneEntry(t *testing.T) {
	f := open(t, files.Config{}, map[string]string{"a\nb": "", "näme 名": ""})
	assert.Equal(t, "\"a\\nb\" (0 bytes)\nnäme 名 (0 bytes)\n", f.must(f.list, request{}))
}

func TestEndOfA5GBFileCostsOnePage(t *testing.T) {
	f := open(t, files.Config{}, nil)
	const size = 5 << 30
	file, err := os.Create(filepath.Join(f.dir, "big")) // sparse
	require.NoError(t, err)
	_, err = file.WriteAt([]byte("the last line\n"), size)
	require.NoError(t, err)
	require.NoError(t, file.Close())

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.Equal(t, "the last line\n", f.must(f.read, request{Path: "big", Offset: size}))
	_, err = f.call(f.read, request{Path: "big", Limit: size})
	runtime.ReadMemStats(&after)
	assert.ErrorContains(t, err, "binary")
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(2<<20))
}
