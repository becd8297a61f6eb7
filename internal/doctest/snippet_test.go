package doctest

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
)

type form int

const (
	program form = iota
	declarations
	statements
)

// snippet is a block as a Go file, whose positions are those in the page.
type snippet struct {
	form form
	file *ast.File
	err  error
}

func parse(fset *token.FileSet, b block) snippet {
	as := func(form form, before, after string) snippet {
		source := fmt.Sprintf("%s\n//line %s:%d:1\n%s%s", before, b.page, b.line, b.code, after)
		file, err := parser.ParseFile(fset, "", source, parser.SkipObjectResolution)
		return snippet{form, file, err}
	}
	if _, err := parser.ParseFile(token.NewFileSet(), "", b.code, parser.PackageClauseOnly); err == nil {
		return as(program, "", "")
	}
	declared := as(declarations, "package snippet", "")
	if declared.err == nil {
		return declared
	}
	// Where both readings fail, the one that got further is the one that was meant.
	stated := as(statements, "package snippet; func _() {", "}")
	if stated.err != nil && errorLine(declared.err) > errorLine(stated.err) {
		return declared
	}
	return stated
}

func errorLine(err error) int {
	return err.(scanner.ErrorList)[0].Pos.Line //nolint:errorlint // the parser wraps nothing
}

// wrapper returns the function that was put around a block of statements.
func (s snippet) wrapper() *ast.FuncDecl { return s.file.Decls[len(s.file.Decls)-1].(*ast.FuncDecl) }

// qualified returns each x.y as x's list of y. Some x are packages.
func (s snippet) qualified() map[string][]string {
	found := map[string][]string{}
	for node := range ast.Preorder(s.file) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if name, ok := selector.X.(*ast.Ident); ok {
				found[name.Name] = append(found[name.Name], selector.Sel.Name)
			}
		}
	}
	return found
}

// topLevel returns the names that the file declares or imports.
func (s snippet) topLevel() map[string]bool {
	names := map[string]bool{}
	ast.Inspect(s.file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.File, *ast.GenDecl:
			return true
		case *ast.FuncDecl:
			if node.Recv == nil {
				names[node.Name.Name] = true
			}
		case *ast.TypeSpec:
			names[node.Name.Name] = true
		case *ast.ValueSpec:
			for _, name := range node.Names {
				names[name.Name] = true
			}
		case *ast.ImportSpec:
			if node.Name != nil {
				names[node.Name.Name] = true
			} else {
				names[packageName(importPath(node))] = true
			}
		}
		return false
	})
	return names
}

// returnsAt reports whether the wrapper, and no function inside it, returns values at pos.
func (s snippet) returnsAt(pos token.Pos) (found bool) {
	ast.Inspect(s.wrapper(), func(node ast.Node) bool {
		if exit, ok := node.(*ast.ReturnStmt); ok && len(exit.Results) > 0 && exit.Results[0].Pos() == pos {
			found = true
		}
		_, inner := node.(*ast.FuncLit)
		return !inner
	})
	return found
}
