package doctest

import (
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// compile returns what is wrong with the pages' Go blocks, each with its page and line.
func compile(t *testing.T, pages ...*page) (problems []string) {
	const preludeFile = "testdata/prelude.txt"
	source, err := os.ReadFile(preludeFile)
	require.NoError(t, err)
	fset := token.NewFileSet()
	prelude := parse(fset, block{page: preludeFile, line: 1, code: string(source)})

	byPage := make([][]snippet, len(pages))
	for i, p := range pages {
		for _, b := range p.blocks {
			if b.language != "go" && b.language != "golang" {
				continue
			}
			if s := parse(fset, b); s.err != nil {
				problems = append(problems, s.err.Error())
			} else {
				byPage[i] = append(byPage[i], s)
			}
		}
	}
	c := checker{fset: fset, library: loadLibrary(t, fset, append(slices.Concat(byPage...), prelude))}
	assumed := map[string]types.Object{}
	require.Empty(t, c.check(prelude, assumed))
	for _, snippets := range byPage {
		known := maps.Clone(assumed)
		for _, s := range snippets {
			problems = append(problems, c.check(s, known)...)
		}
	}
	return problems
}

type checker struct {
	fset    *token.FileSet
	library library
}

// check type-checks s among the known names, and adds its own to them.
func (c checker) check(s snippet, known map[string]types.Object) (problems []string) {
	// One path for all, so that a block can use an earlier one's unexported fields.
	pkg := types.NewPackage("snippet", "")
	if s.form != program {
		c.library.supplyImports(s, known)
		own := s.topLevel()
		for name, object := range known {
			if !own[name] {
				pkg.Scope().Insert(object)
			}
		}
	}
	config := &types.Config{Importer: c.library, Error: func(err error) {
		if problem, _ := errors.AsType[types.Error](err); !s.tolerates(problem) {
			problems = append(problems, fmt.Sprint(err))
		}
	}}
	info := &types.Info{Scopes: map[ast.Node]*types.Scope{}}
	_ = types.NewChecker(config, c.fset, pkg, info).Files([]*ast.File{s.file}) // config.Error has had them all

	scope := pkg.Scope()
	if s.form == statements {
		scope = info.Scopes[s.wrapper().Type]
	}
	for _, name := range scope.Names() {
		known[name] = scope.Lookup(name)
	}
	return problems
}

func (s snippet) tolerates(problem types.Error) bool {
	unused := problem.Soft && strings.Contains(problem.Msg, "and not used")
	returned := s.form == statements && strings.HasPrefix(problem.Msg, "too many return values") && s.returnsAt(problem.Pos)
	return s.form != program && unused || returned
}
