//go:build linux && (amd64 || arm64)

package python

import (
	"context"
	"debug/elf"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed locate.py
var locateProgram string

// interpreter is where a Python's files are on the host.
type interpreter struct {
	Executable string   // as Python names itself; in a virtual environment, a link
	Libraries  []string // folders of shared libraries
	Modules    []string // the standard library, installed packages and time zones

	binary string // Executable with links resolved
	loader string // the dynamic linker, if binary has one
}

// locate asks the interpreter itself, which sees through shims and wrappers.
func locate(ctx context.Context, name string) (found interpreter, err error) {
	if name == "" {
		if name, err = exec.LookPath("/usr/bin/python3"); err != nil {
			name = "python3"
		}
	}
	report, err := exec.CommandContext(ctx, name, "-I", "-c", locateProgram).Output()
	if err == nil {
		err = json.Unmarshal(report, &found)
	}
	if err == nil {
		found.binary, err = filepath.EvalSymlinks(found.Executable)
	}
	if err == nil {
		found.loader, err = loaderOf(found.binary)
	}
	if err != nil {
		return found, fmt.Errorf("%s is not a working Python 3 (%w); install one (apt install python3) or set interpreter", name, err)
	}
	return found, nil
}

func loaderOf(binary string) (string, error) {
	file, err := elf.Open(binary)
	if err != nil {
		return "", err
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			path, err := io.ReadAll(segment.Open())
			return strings.TrimRight(string(path), "\x00"), err
		}
	}
	return "", nil
}

// mounts returns bubblewrap's arguments for the interpreter's files. It is not
// all of /usr, where images keep their applications and settings.
func (py interpreter) mounts() (arguments []string) {
	paths := slices.Concat(py.Libraries, py.Modules, []string{py.binary})
	if py.loader != "" {
		paths = append(paths, py.loader)
	}
	slices.Sort(paths) // a folder comes before what it holds
	var mounted []string
	covered := func(path string) bool {
		return slices.ContainsFunc(mounted, func(mount string) bool { return strings.HasPrefix(path+"/", mount+"/") })
	}
	for _, path := range paths {
		if !covered(path) {
			mounted = append(mounted, path)
			arguments = append(arguments, "--ro-bind", path, path)
		}
	}
	if !covered(py.Executable) {
		arguments = append(arguments, "--symlink", py.binary, py.Executable)
	}
	// The links by which Debian's numpy finds its BLAS.
	return append(arguments, "--ro-bind-try", "/etc/alternatives", "/etc/alternatives")
}
