package stores

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Seal gives any version byte and body a valid checksum.
func Seal(content []byte) []byte { return seal(bytes.NewBuffer(bytes.Clone(content))) }

func TestEveryFactCanBeStored(t *testing.T) {
	paths, err := filepath.Glob("../messages/*.go")
	require.NoError(t, err)
	var declared, known []string
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		require.NoError(t, err)
		for _, decl := range file.Decls {
			if method, ok := decl.(*ast.FuncDecl); ok && method.Recv != nil && method.Name.Name == "Type" {
				declared = append(declared, types.ExprString(method.Recv.List[0].Type))
			}
		}
	}
	for _, fact := range facts {
		known = append(known, fact.Name())
	}
	assert.ElementsMatch(t, declared, known, "the table in codec.go must list every fact")
}
