package files_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/files"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errDenied = &messages.Error{Code: messages.CodePermissionDenied}

type request struct {
	Path     string `json:"path"`
	Encoding string `json:"encoding,omitempty"`
	Offset   int64  `json:"offset,omitempty"`
	Limit    int64  `json:"limit,omitempty"`
	After    string `json:"after,omitempty"`
}

type fixture struct {
	t          testing.TB
	dir        string
	read, list tools.Tool
}

func open(t testing.TB, config files.Config, contents map[string]string) fixture {
	config.Root = filepath.Join(t.TempDir(), "root")
	require.NoError(t, os.Mkdir(config.Root, 0o700))
	for name, content := range contents {
		path := filepath.Join(config.Root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	folder, err := files.Open(config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, folder.Close()) })
	both := folder.Tools()
	return fixture{t: t, dir: config.Root, read: both[0], list: both[1]}
}

func (f fixture) call(tool tools.Tool, in request) (string, error) {
	arguments, err := json.Marshal(in)
	require.NoError(f.t, err)
	output, err := tool.Call(f.t.Context(), arguments)
	if err != nil {
		assert.NotContains(f.t, strings.Replace(err.Error(), in.Path, "", 1), f.dir)
		return "", err
	}
	assert.Less(f.t, len(output.Parts[0].Text), 128<<10)
	return output.Parts[0].Text, nil
}

func (f fixture) must(tool tools.Tool, in request) string {
	f.t.Helper()
	text, err := f.call(tool, in)
	require.NoError(f.t, err)
	return text
}

func TestOpenWantsAnExistingFolder(t *testing.T) {
	file := filepath.Join(open(t, files.Config{}, map[string]string{"a": ""}).dir, "a")
	for root, want := range map[string]string{"": "root is required", file: "must be a folder", file + "-none": "existing folder"} {
		_, err := files.Open(files.Config{Root: root})
		assert.ErrorContains(t, err, want)
	}
}

func TestNoPathLeavesTheRoot(t *testing.T) {
	f := open(t, files.Config{}, map[string]string{"../secret": "s", "sub/a": "inside"})
	for _, path := range []string{"../secret", "sub/../../secret", "..", "../root/sub/a", filepath.Join(f.dir, "sub/a")} {
		for _, tool := range []tools.Tool{f.read, f.list} {
			_, err := f.call(tool, request{Path: path})
			assert.ErrorIs(t, err, errDenied, path)
		}
	}
	assert.Equal(t, "inside", f.must(f.read, request{Path: "./sub/../sub/a"}))
}

func TestDotFilesAreHiddenUnlessAllowed(t *testing.T) {
	contents := map[string]string{".env": "s", ".git/config": "s", "sub/.key": "s", "a.txt": "abc"}
	f := open(t, files.Config{}, contents)
	for _, path := range []string{".env", ".git/config", "sub/.key", "sub/../.env", ".absent"} {
		_, err := f.call(f.read, request{Path: path})
		assert.ErrorIs(t, err, errDenied, path)
	}
	assert.Equal(t, "a.txt (3 bytes)\nsub/\n", f.must(f.list, request{}))
	assert.Equal(t, "[No files.]", f.must(f.list, request{Path: "sub"}))

	f = open(t, files.Config{AllowHidden: true}, contents)
	assert.Equal(t, "s", f.must(f.read, request{Path: ".git/config"}))
	assert.Contains(t, f.must(f.list, request{}), ".env")
}

func TestMistakesSayWhatToDo(t *testing.T) {
	f := open(t, files.Config{}, map[string]string{"sub/a": "abc"})
	for want, in := range map[string]request{
		"does not exist; list_files": {Path: "b"},
		"is a folder; list_files":    {Path: "sub"},
		"want 0 to 3":                {Path: "sub/a", Offset: 4},
		`"klingon" is not supported`: {Path: "sub/a", Encoding: "klingon"},
	} {
		_, err := f.call(f.read, in)
		assert.ErrorContains(t, err, want)
	}
	_, err := f.call(f.list, request{Path: "sub/a"})
	assert.ErrorContains(t, err, "is a file; read_file")
}

func TestLongListComesInSortedPages(t *testing.T) {
	contents, want := map[string]string{}, ""
	for i := range 2100 {
		name := fmt.Sprintf("%04d", i)
		contents[name] = ""
		want += name + " (0 bytes)\n"
	}
	f := open(t, files.Config{}, contents)
	more := regexp.MustCompile(`\[More follow. Continue with after="(.*)".]$`)
	var got, after string
	for range 3 {
		page := f.must(f.list, request{After: after})
		if note := more.FindStringSubmatch(page); note != nil {
			page, after = strings.TrimSuffix(page, note[0]), note[1]
		}
		got += page
	}
	assert.Equal(t, want, got)
}
