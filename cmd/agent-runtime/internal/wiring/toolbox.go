package wiring

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/config"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/calculator"
	"github.com/agentruntime/agent-runtime/tools/database"
	"github.com/agentruntime/agent-runtime/tools/files"
	"github.com/agentruntime/agent-runtime/tools/preferences"
	"github.com/agentruntime/agent-runtime/tools/python"
	"github.com/agentruntime/agent-runtime/tools/todo"
	"github.com/agentruntime/agent-runtime/tools/websearch"
)

// openTools returns the tools that are always there, and those that the file switches on.
func (p *parts) openTools(ctx context.Context) ([]tools.Tool, error) {
	all := slices.Concat([]tools.Tool{calculator.New()}, todo.Tools(), preferences.Tools())
	box := p.File.Tools
	for _, entry := range []struct {
		key  string
		on   bool
		open func(context.Context) ([]tools.Tool, error)
	}{
		{"read_file", box.ReadFile != nil, p.openFolder},
		{"run_code", box.RunCode != nil, p.openSandbox},
		{"web_search", box.WebSearch != nil, p.openSearch},
		{"query_database", box.QueryDatabase != nil, p.openDatabase},
	} {
		if !entry.on {
			continue
		}
		opened, err := entry.open(ctx)
		if err != nil {
			return nil, fmt.Errorf("tools.%s: %s", entry.key, strings.TrimPrefix(err.Error(), entry.key+": "))
		}
		all = append(all, opened...)
	}
	return all, nil
}

func (p *parts) openFolder(context.Context) ([]tools.Tool, error) {
	c := p.File.Tools.ReadFile
	folder, err := files.Open(files.Config{Root: p.File.Path(c.Root), AllowHidden: c.AllowHidden})
	if err != nil {
		return nil, err
	}
	p.onClose(folder.Close)
	return handled(c.Handling, folder.Tools()...), nil
}

func (p *parts) openSandbox(ctx context.Context) ([]tools.Tool, error) {
	c := p.File.Tools.RunCode
	tool, err := python.New(ctx, python.Config{
		Interpreter: p.File.Program(c.Interpreter), Timeout: time.Duration(c.Timeout), MaxConcurrent: c.MaxConcurrent,
		MaxMemory: int64(c.MaxMemory), MaxProcesses: c.MaxProcesses, MaxScratch: int64(c.MaxScratch), MaxOutput: int(c.MaxOutput),
	})
	if err != nil {
		return nil, err
	}
	return handled(config.Handling{Attempts: c.Attempts, RateLimit: c.RateLimit}, tool), nil
}

func (p *parts) openSearch(context.Context) ([]tools.Tool, error) {
	c := p.File.Tools.WebSearch
	var env config.Env
	tool, err := websearch.New(websearch.Config{
		Provider: websearch.Provider(c.Provider), URL: env.Expand(c.URL), APIKey: env.Secret(c.APIKey),
		Timeout: time.Duration(c.Timeout), Attempts: c.Attempts, RateLimit: c.RateLimit,
	})
	if err := cmp.Or(env.Err(), err); err != nil {
		return nil, err
	}
	return handled(config.Handling{MaxConcurrent: c.MaxConcurrent}, tool), nil
}

func (p *parts) openDatabase(ctx context.Context) ([]tools.Tool, error) {
	c := p.File.Tools.QueryDatabase
	var env config.Env
	url := env.Expand(c.URL)
	if err := env.Err(); err != nil {
		return nil, err
	}
	if path, ok := cutSQLite(url); ok {
		url = "sqlite:" + p.File.Path(path)
	}
	db, err := database.Open(ctx, database.Config{
		URL: url, MaxRows: c.MaxRows, TrustedFunctions: c.TrustedFunctions,
		Timeout: time.Duration(c.Timeout), MaxConcurrent: c.MaxConcurrent,
	})
	if err != nil {
		return nil, err
	}
	p.onClose(db.Close)
	return handled(config.Handling{Attempts: c.Attempts, RateLimit: c.RateLimit}, db.Tools()...), nil
}

func handled(handling config.Handling, list ...tools.Tool) []tools.Tool {
	options := toolOptions(handling)
	for i, tool := range list {
		list[i] = tools.With(tool, options...)
	}
	return list
}

// toolOptions leaves alone what the file does not set.
func toolOptions(h config.Handling) (options []tools.Option) {
	if h.Timeout > 0 {
		options = append(options, tools.Timeout(time.Duration(h.Timeout)))
	}
	if h.MaxConcurrent > 0 {
		options = append(options, tools.MaxConcurrent(h.MaxConcurrent))
	}
	if h.Attempts > 0 {
		options = append(options, tools.Retry(h.Attempts))
	}
	if h.RateLimit > 0 {
		options = append(options, tools.RateLimit(h.RateLimit, 1))
	}
	return options
}
