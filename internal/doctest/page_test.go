package doctest

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// page is what the tests need of a Markdown file.
type page struct {
	name    string
	blocks  []block
	links   []link
	anchors []string
}

type block struct {
	page     string
	line     int // of the code's first line
	language string
	file     string // that the block says it shows
	code     string
}

type link struct {
	line   int
	target string
}

func readPage(root fs.FS, name string) (*page, error) {
	source, err := fs.ReadFile(root, name)
	if err != nil {
		return nil, err
	}
	source = []byte(unixText(source))
	p := &page{name: name}
	lineOf := func(node ast.Node) int { return 1 + bytes.Count(source[:max(node.Pos(), 0)], []byte("\n")) }
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	return p, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			found := block{page: name, line: lineOf(node) + 1, code: string(node.Lines().Value(source))}
			if node.Info != nil {
				found.language = strings.ToLower(string(node.Language(source)))
				_, found.file, _ = strings.Cut(string(node.Info.Value(source)), " file=")
			}
			p.blocks = append(p.blocks, found)
		case *ast.Link:
			p.links = append(p.links, link{lineOf(node), string(node.Destination)})
		case *ast.Image:
			p.links = append(p.links, link{lineOf(node), string(node.Destination)})
		case *ast.Heading:
			p.addAnchor(plainText(node, source))
		}
		return ast.WalkContinue, nil
	})
}

// unixText undoes what an editor or a checkout on Windows may have done.
func unixText(content []byte) string {
	return strings.ReplaceAll(strings.TrimPrefix(string(content), "\uFEFF"), "\r\n", "\n")
}

func plainText(node ast.Node, source []byte) (plain string) {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		plain += plainText(child, source)
	}
	return plain
}

// addAnchor names a heading as GitHub does, which is not as goldmark does.
func (p *page) addAnchor(heading string) {
	slug := strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-', r == '_', unicode.IsLetter(r), unicode.IsDigit(r):
			return unicode.ToLower(r)
		default:
			return -1
		}
	}, heading)
	anchor := slug
	for n := 1; slices.Contains(p.anchors, anchor); n++ {
		anchor = fmt.Sprintf("%s-%d", slug, n)
	}
	p.anchors = append(p.anchors, anchor)
}

func (p *page) brokenLinks(root fs.FS) (problems []string) {
	for _, link := range p.links {
		if err := p.follow(root, link.target); err != nil {
			problems = append(problems, fmt.Sprintf("%s:%d: link to %s: %v", p.name, link.line, link.target, err))
		}
	}
	return problems
}

func (p *page) follow(root fs.FS, target string) error {
	address, err := url.Parse(target)
	if err != nil || address.Scheme != "" || address.Host != "" {
		return err
	}
	name := p.name
	if address.Path != "" {
		name = path.Join(path.Dir(p.name), address.Path)
	}
	if _, err := fs.Stat(root, name); err != nil || address.Fragment == "" || path.Ext(name) != ".md" {
		return err
	}
	other, err := readPage(root, name)
	if err == nil && !slices.Contains(other.anchors, address.Fragment) {
		err = fmt.Errorf("no such heading; want one of %s", strings.Join(other.anchors, ", "))
	}
	return err
}

func (p *page) staleCopies(root fs.FS) (problems []string) {
	for _, block := range p.blocks {
		if block.file == "" {
			continue
		}
		if content, err := fs.ReadFile(root, block.file); err != nil {
			problems = append(problems, fmt.Sprintf("%s:%d: %v", p.name, block.line, err))
		} else if unixText(content) != block.code {
			problems = append(problems, fmt.Sprintf("%s:%d: the block differs from %s; paste that file in", p.name, block.line, block.file))
		}
	}
	return problems
}
