package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const namesPerPage = 1000

type listArguments struct {
	Path  string `json:"path,omitempty" jsonschema_description:"Folder relative to the root folder. Default: the root"`
	After string `json:"after,omitempty" jsonschema_description:"List only the names after this one, to continue a long list"`
}

func (f *Folder) list(ctx context.Context, in listArguments) (string, error) {
	dir, info, err := f.open(in.Path)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	if !info.IsDir() {
		return "", fmt.Errorf("%q is a file; read_file shows what is in it", in.Path)
	}
	names, err := f.firstNames(ctx, dir, in.After, namesPerPage+1)
	if err != nil {
		return "", pathError(in.Path, err)
	}

	var lines strings.Builder
	for i, name := range names {
		if i == namesPerPage || lines.Len() > maxOutput {
			fmt.Fprintf(&lines, "[More follow. Continue with after=%q.]", names[i-1])
			break
		}
		lines.WriteString(f.describe(filepath.Join(in.Path, name)))
	}
	return cmp.Or(lines.String(), "[No files.]"), nil
}

// firstNames returns, sorted, the first n visible names that follow after. Its
// memory does not grow with the folder.
func (f *Folder) firstNames(ctx context.Context, dir *os.File, after string, n int) ([]string, error) {
	var names []string
	for ctx.Err() == nil {
		batch, err := dir.Readdirnames(n)
		if errors.Is(err, io.EOF) {
			return names, nil
		}
		if err != nil {
			return nil, err
		}
		names = append(names, slices.DeleteFunc(batch, func(name string) bool {
			return name <= after || f.hides(name) || len(names) == n && name > names[n-1]
		})...)
		slices.Sort(names)
		names = names[:min(len(names), n)]
	}
	return nil, ctx.Err()
}

// describe returns a path's line in a list, or nothing if it cannot be read.
func (f *Folder) describe(path string) string {
	info, err := f.root.Lstat(path)
	if err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		info, err = f.stat(path)
	}
	if err != nil {
		return ""
	}
	name := filepath.Base(path)
	if quoted := strconv.Quote(name); len(quoted) != len(name)+2 {
		name = quoted // so that a name with a line break cannot pass for two
	}
	if info.IsDir() {
		return name + "/\n"
	}
	return fmt.Sprintf("%s (%d bytes)\n", name, info.Size())
}
