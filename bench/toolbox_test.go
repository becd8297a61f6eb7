package bench_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv"
	"github.com/agentruntime/agent-runtime/internal/testenv/pgtest"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/database"
	"github.com/agentruntime/agent-runtime/tools/files"
	"github.com/agentruntime/agent-runtime/tools/python"
	"github.com/agentruntime/agent-runtime/tools/websearch"
)

// BenchmarkToolbox does each job in three ways, and reports the median of each:
// bare (the plain library call, with no confinement), by the tool alone, and
// through the runtime. added-µs is the runtime's share.
func BenchmarkToolbox(b *testing.B) {
	b.Run("read_file", func(b *testing.B) {
		dir, both := toolboxFolder(b)
		compareToolbox(b, both[0], `{"path": "0"}`, func() error {
			_, err := os.ReadFile(filepath.Join(dir, "0"))
			return err
		})
	})
	b.Run("list_files", func(b *testing.B) {
		dir, both := toolboxFolder(b)
		compareToolbox(b, both[1], `{}`, func() error {
			entries, err := os.ReadDir(dir)
			for _, entry := range entries {
				if _, err := entry.Info(); err != nil {
					return err
				}
			}
			return err
		})
	})
	b.Run("web_search", toolboxSearch)
	b.Run("run_code", func(b *testing.B) {
		interpreter := testenv.NeedProgram(b, "/usr/bin/python3")
		tool, err := python.New(b.Context(), python.Config{Interpreter: interpreter})
		if err != nil {
			testenv.Missing(b, err.Error())
		}
		compareToolbox(b, tool, `{"code": "print(6 * 7)"}`, func() error {
			_, err := exec.Command(interpreter, "-c", "print(6 * 7)").Output()
			return err
		})
	})
	b.Run("sqlite", func(b *testing.B) {
		path := filepath.Join(b.TempDir(), "shop.db")
		toolboxDatabase(b, "sqlite", path, "", "sqlite:"+path)
	})
	b.Run("postgres", func(b *testing.B) {
		url := pgtest.New(b).URL()
		toolboxDatabase(b, "pgx", url,
			"CREATE ROLE reader LOGIN PASSWORD '"+pgtest.Password+"'; GRANT SELECT ON items TO reader",
			strings.Replace(url, "//postgres:", "//reader:", 1))
	})
}

// compareToolbox takes turns among the three ways, so that noise hits them alike.
func compareToolbox(b *testing.B, tool tools.Tool, arguments string, bare func() error) {
	rt, err := runtime.New(runtime.Agent{Model: scripted.New()}, runtime.WithTools(tool))
	require.NoError(b, err)
	defer rt.Close(context.Background())
	spec, err := tool.Spec()
	require.NoError(b, err)

	ctx, raw := b.Context(), json.RawMessage(arguments)
	ways := [3]func() error{
		bare,
		func() error {
			_, err := tool.Call(ctx, raw)
			return err
		},
		func() error {
			result, err := rt.Call(ctx, spec.Name, raw)
			if result.Error != nil {
				return result.Error
			}
			return err
		},
	}
	var times [3][]time.Duration
	for round := 0; b.Loop(); round++ {
		// Whichever runs second finds warm caches.
		for _, way := range [3]int{0, 1 + round%2, 2 - round%2} {
			start := time.Now()
			err := ways[way]()
			times[way] = append(times[way], time.Since(start))
			require.NoError(b, err)
		}
	}
	var medians [3]float64
	for way, unit := range []string{"bare-µs", "tool-µs", "runtime-µs"} {
		slices.Sort(times[way])
		medians[way] = times[way][len(times[way])/2].Seconds() * 1e6
		b.ReportMetric(medians[way], unit)
	}
	b.ReportMetric(medians[2]-medians[1], "added-µs")
	b.ReportMetric(0, "ns/op")
}

// toolboxFolder holds 20 files of 16 KiB.
func toolboxFolder(b *testing.B) (string, []tools.Tool) {
	dir := b.TempDir()
	for i := range 20 {
		require.NoError(b, os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), []byte(strings.Repeat("one line of text", 1024)), 0o600))
	}
	folder, err := files.Open(files.Config{Root: dir})
	require.NoError(b, err)
	b.Cleanup(func() { folder.Close() })
	return dir, folder.Tools()
}

func toolboxSearch(b *testing.B) {
	page := `{"title": "A page", "url": "https://example.com/page", "content": "` + strings.Repeat("word ", 60) + `"}`
	reply := `{"results": [` + strings.Repeat(page+",", 9) + page + `]}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) }))
	defer server.Close()
	tool, err := websearch.New(websearch.Config{Provider: websearch.SearXNG, URL: server.URL, RateLimit: 1e9})
	require.NoError(b, err)
	compareToolbox(b, tool, `{"query": "go"}`, func() error {
		response, err := http.Get(server.URL + "/search?format=json&q=go")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		var found struct {
			Results []struct{ Title, URL, Content string }
		}
		return json.NewDecoder(response.Body).Decode(&found)
	})
}

func toolboxDatabase(b *testing.B, driver, source, grants, url string) {
	pool, err := sql.Open(driver, source)
	require.NoError(b, err)
	defer pool.Close()
	_, err = pool.Exec(`CREATE TABLE items (id integer PRIMARY KEY, name text);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) INSERT INTO items SELECT i, 'item ' || i FROM n;` + grants)
	require.NoError(b, err)
	db, err := database.Open(b.Context(), database.Config{URL: url})
	require.NoError(b, err)
	defer db.Close()

	bare := func(query string) func() error {
		return func() error {
			rows, err := pool.Query(query)
			if err != nil {
				return err
			}
			defer rows.Close()
			for rows.Next() {
				if err := rows.Scan(new(string), new(string)); err != nil {
					return err
				}
			}
			return rows.Err()
		}
	}
	const query = "SELECT id, name FROM items WHERE id <= 20"
	catalog := map[string]string{
		"sqlite": "SELECT name, sql FROM sqlite_master",
		"pgx":    "SELECT column_name, data_type FROM information_schema.columns WHERE table_schema = 'public'",
	}[driver]
	both := db.Tools()
	b.Run("query_database", func(b *testing.B) { compareToolbox(b, both[0], `{"sql": "`+query+`"}`, bare(query)) })
	b.Run("describe_database", func(b *testing.B) { compareToolbox(b, both[1], `{}`, bare(catalog)) })
}
