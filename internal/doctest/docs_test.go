package doctest

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const projectRoot = "../.."

var project = os.DirFS(projectRoot)

func manual(t *testing.T, root fs.FS) (pages []*page) {
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md", "examples/*/*.md"} {
		names, err := fs.Glob(root, pattern)
		require.NoError(t, err)
		for _, name := range names {
			p, err := readPage(root, name)
			require.NoError(t, err)
			pages = append(pages, p)
		}
	}
	require.NotEmpty(t, pages)
	return pages
}

func report(t *testing.T, problems []string) {
	t.Helper()
	if len(problems) > 0 {
		t.Error("\n" + strings.Join(problems, "\n"))
	}
}

func TestEveryGoBlockCompiles(t *testing.T) { report(t, compile(t, manual(t, project)...)) }

func TestEveryRelativeLinkResolves(t *testing.T) {
	for _, p := range manual(t, project) {
		report(t, p.brokenLinks(project))
	}
}

func TestEveryBlockThatShowsAFileEqualsIt(t *testing.T) {
	for _, p := range manual(t, project) {
		report(t, p.staleCopies(project))
	}
}

func TestTheChecksFindPlantedFaultsAndNothingElse(t *testing.T) {
	source, err := os.ReadFile("testdata/planted.md")
	require.NoError(t, err)
	clean := unixText(source)
	var want []int
	for i, line := range strings.Split(clean, "\n") {
		if strings.Contains(line, "FAULT") {
			want = append(want, i+1)
		}
	}
	for name, content := range map[string]string{"clean": clean, "windows": "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n")} {
		t.Run(name, func(t *testing.T) {
			root := fstest.MapFS{"docs/planted.md": {Data: []byte(content)}, "shown.txt": {Data: []byte("the same\n")}}
			p := manual(t, root)[0]
			problems := slices.Concat(compile(t, p), p.brokenLinks(root), p.staleCopies(root))
			got := make([]int, len(problems))
			for i, problem := range problems {
				_, err := fmt.Sscanf(problem, "docs/planted.md:%d:", &got[i])
				require.NoError(t, err, problem)
			}
			assert.ElementsMatch(t, want, got, strings.Join(problems, "\n"))
		})
	}
}
