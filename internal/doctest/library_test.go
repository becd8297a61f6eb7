package doctest

import (
	"errors"
	"go/ast"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// outside has the other modules' packages that a snippet need not import.
var outside = []string{
	"github.com/stretchr/testify/assert", "github.com/stretchr/testify/require",
	"go.opentelemetry.io/otel", "go.opentelemetry.io/otel/sdk/trace",
}

var errNoPackage = errors.New("no such package, or it does not compile")

// library has the compiled packages that some snippets may mean.
type library struct {
	types.Importer
	byName map[string][]string // import paths, the project's first
}

func loadLibrary(t *testing.T, fset *token.FileSet, snippets []snippet) library {
	byName := map[string][]string{}
	for _, known := range slices.Concat(goList(t, "./..."), outside, goList(t, "std")) {
		if !strings.Contains(known+"/", "internal/") && !strings.Contains(known, "/examples/") && !strings.HasPrefix(known, "vendor/") {
			byName[packageName(known)] = append(byName[packageName(known)], known)
		}
	}
	var wanted []string
	for _, s := range snippets {
		for _, spec := range s.file.Imports {
			wanted = append(wanted, importPath(spec))
		}
		if s.form != program {
			for name := range s.qualified() {
				wanted = append(wanted, byName[name]...)
			}
		}
	}

	exports := map[string]string{}
	const format = "{{.ImportPath}}\t{{.Export}}\t{{with .Module}}{{if .Main}}{{$.Dir}}{{end}}{{end}}"
	for _, line := range goList(t, append([]string{"-export", "-deps", "-f", format}, wanted...)...) {
		if fields := strings.Split(line, "\t"); len(fields) == 3 {
			exports[fields[0]] = fields[1]
			if dir := fields[2]; dir != "" { // so that go test drops its cached result when the API changes
				_, err := os.ReadDir(dir)
				require.NoError(t, err)
			}
		}
	}
	return library{byName: byName, Importer: importer.ForCompiler(fset, "gc", func(path string) (io.ReadCloser, error) {
		if exports[path] == "" {
			return nil, errNoPackage
		}
		return os.Open(exports[path])
	})}
}

func goList(t *testing.T, arguments ...string) []string {
	var complaints strings.Builder
	command := exec.CommandContext(t.Context(), "go", append([]string{"list", "-e"}, arguments...)...)
	command.Dir, command.Stderr = projectRoot, &complaints
	output, err := command.Output()
	require.NoError(t, err, complaints.String())
	return strings.Split(strings.TrimSuffix(string(output), "\n"), "\n")
}

// supplyImports imports the packages that s names. A name that is also a known
// variable counts as a package only if that has all that s takes from it.
func (l library) supplyImports(s snippet, known map[string]types.Object) {
	declared, qualified := s.topLevel(), s.qualified()
	imports := &ast.GenDecl{Tok: token.IMPORT}
	for _, name := range slices.Sorted(maps.Keys(qualified)) {
		candidates := l.byName[name]
		if declared[name] || len(candidates) == 0 {
			continue
		}
		best := slices.MinFunc(candidates, func(a, b string) int { return l.lacks(a, qualified[name]) - l.lacks(b, qualified[name]) })
		if known[name] == nil || l.lacks(best, qualified[name]) == 0 {
			imports.Specs = append(imports.Specs, &ast.ImportSpec{Path: &ast.BasicLit{Kind: token.STRING, Value: strconv.Quote(best)}})
		}
	}
	s.file.Decls = slices.Insert(s.file.Decls, 0, ast.Decl(imports))
}

// lacks counts the names that a package does not have.
func (l library) lacks(path string, names []string) (missing int) {
	imported, err := l.Import(path)
	for _, name := range names {
		if err != nil || imported.Scope().Lookup(name) == nil {
			missing++
		}
	}
	return missing
}

var majorVersion = regexp.MustCompile(`/v\d+$`)

func packageName(importPath string) string {
	return path.Base(majorVersion.ReplaceAllString(importPath, ""))
}

func importPath(spec *ast.ImportSpec) string { return strings.Trim(spec.Path.Value, "\"`") }
