// Package files gives a model read-only access to one folder, through the tools
// read_file and list_files.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

// maxOutput keeps a page and its note below the runtime's cut at 128 KiB.
const maxOutput = 120 << 10

// Config says what the tools may read.
type Config struct {
	// Root is the folder. It is required. No path or symbolic link leads out of it.
	Root string
	// AllowHidden shows files and folders whose names start with a dot, such as
	// .env and .git. By default they are neither listed nor read.
	AllowHidden bool
}

// Folder is an open root. It is safe for concurrent use.
type Folder struct {
	root        *os.Root
	allowHidden bool
}

// Open opens the root, which must exist. Close it after the runtime.
func Open(config Config) (*Folder, error) {
	if config.Root == "" {
		return nil, errors.New("read_file: root is required: name the folder that the model may read")
	}
	dir, err := filepath.Abs(config.Root)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("read_file: root must be an existing folder: %w", err)
	}
	// Opening a FIFO would block.
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("read_file: root must be a folder, but %s is not", config.Root)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("read_file: root: %w", err)
	}
	return &Folder{root: root, allowHidden: config.AllowHidden}, nil
}

// Tools returns read_file and list_files, in that order.
func (f *Folder) Tools() []tools.Tool {
	return []tools.Tool{
		tools.New("read_file",
			"Read a text file. A long file comes in pages, each ending with a note of the next offset.",
			f.read, tools.Idempotent()),
		tools.New("list_files",
			"List a folder by name. Folders end in a slash, and files show their size.",
			f.list, tools.Idempotent()),
	}
}

// Close releases the root. Later calls fail.
func (f *Folder) Close() error { return f.root.Close() }

// open opens a regular file or a folder that the model may see.
func (f *Folder) open(path string) (*os.File, fs.FileInfo, error) {
	path = filepath.Clean(path)
	seen, err := f.stat(path)
	if err != nil {
		return nil, nil, err
	}
	file, err := f.root.OpenFile(path, readFlags, 0)
	if err != nil {
		return nil, nil, pathError(path, err)
	}
	// A link or a FIFO may have taken the name since it was checked.
	opened, err := file.Stat()
	if err != nil || !os.SameFile(seen, opened) || seen.Mode().Type() != opened.Mode().Type() {
		file.Close()
		return nil, nil, fmt.Errorf("%q changed while it was being opened; try again", path)
	}
	return file, opened, nil
}

// stat describes what a clean path leads to, if the model may see it. It opens
// nothing, since opening a device can have effects.
func (f *Folder) stat(path string) (fs.FileInfo, error) {
	if !filepath.IsLocal(path) {
		return nil, outside(path)
	}
	if f.hides(path) {
		return nil, hidden(path)
	}
	info, err := f.root.Stat(path)
	if err != nil {
		return nil, pathError(path, err)
	}
	if !f.allowHidden {
		if info, err = f.statVisibleTarget(path); err != nil {
			return nil, err
		}
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is a pipe, socket or device; only regular files can be read", path)
	}
	return info, nil
}

// statVisibleTarget refuses a visible link to a hidden file, which [os.Root] would follow.
func (f *Folder) statVisibleTarget(path string) (fs.FileInfo, error) {
	target, err := filepath.EvalSymlinks(filepath.Join(f.root.Name(), path))
	if err != nil {
		return nil, pathError(path, err)
	}
	if target, err = filepath.Rel(f.root.Name(), target); err != nil || f.hides(target) {
		return nil, hidden(path)
	}
	info, err := f.root.Lstat(target)
	if err != nil {
		return nil, pathError(path, err)
	}
	return info, nil
}

func (f *Folder) hides(path string) bool {
	return !f.allowHidden && path != "." && strings.Contains("/"+filepath.ToSlash(path), "/.")
}

func outside(path string) error {
	return tools.Errorf(messages.CodePermissionDenied,
		"%q leads outside the root folder; give a relative path inside it, such as \"notes/plan.txt\"", path)
}

func hidden(path string) error {
	return tools.Errorf(messages.CodePermissionDenied, "%q is hidden: names that start with a dot cannot be read", path)
}

// pathError words a failure without the host's own path to the root.
func pathError(path string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%q does not exist; list_files shows what does", path)
	case errors.Is(err, fs.ErrPermission):
		return tools.Errorf(messages.CodePermissionDenied, "%q: %w", path, err)
	case strings.Contains(err.Error(), "escapes"): // os does not export this error
		return outside(path)
	}
	return fmt.Errorf("%q: %w", path, err)
}
