package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

const maxFileBytes = 4 << 20

// Load reads the file at path. An error names the file and, where it can, the line.
func Load(path string) (*File, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("config file: %w", err)
	}
	defer opened.Close()
	data, err := io.ReadAll(io.LimitReader(opened, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("config file: %w", err)
	}
	file, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	file.dir, err = filepath.Abs(filepath.Dir(path))
	return file, err
}

// Path resolves a path in the file from the file's own folder, and "~/" from the
// user's home. An empty path is that folder.
func (f *File) Path(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.dir, path)
}

// Program is [File.Path] for a program, except that a bare name is left for PATH.
func (f *File) Program(name string) string {
	if name == "" || filepath.Base(name) == name {
		return name
	}
	return f.Path(name)
}

func parse(data []byte) (*File, error) {
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("the file is over the limit of %d MiB", maxFileBytes>>20)
	}
	var file File
	var document, next yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(withoutSurrogates(data)))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return &file, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w (want YAML in UTF-8, indented by spaces, with quotes around values such as \"${NAME}\")", err)
	}
	if err := decoder.Decode(&next); !errors.Is(err, io.EOF) && (err != nil || !isNull(next.Content[0])) {
		return nil, cmp.Or(err, problem(&next, "", "want one YAML document, but a second starts here"))
	}
	// This refuses duplicate keys, and aliases that loop or explode, before anything follows them.
	if err := document.Decode(new(any)); err != nil {
		return nil, err
	}
	if err := checkShape(document.Content[0], reflect.TypeFor[File](), ""); err != nil {
		return nil, err
	}
	if err := document.Decode(&file); err != nil {
		return nil, err
	}
	return &file, cmp.Or(file.checkAgents(), file.checkTenants(), file.Cluster.check())
}

var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`)

// withoutSurrogates writes out the pairs by which JSON escapes an emoji, since YAML has none.
func withoutSurrogates(data []byte) []byte {
	if !json.Valid(data) {
		return data
	}
	return jsonEscape.ReplaceAllFunc(data, func(escape []byte) []byte {
		var character string
		if len(escape) == 2 || json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &character) != nil {
			return escape
		}
		return []byte(character)
	})
}

// DefaultAgent is the name of an agent that is given none.
const DefaultAgent = "assistant"

func (f *File) checkAgents() error {
	names := make([]string, len(f.Agents))
	for i := range f.Agents {
		f.Agents[i].Name = cmp.Or(f.Agents[i].Name, DefaultAgent)
		if names[i] = f.Agents[i].Name; slices.Contains(names[:i], names[i]) {
			return fmt.Errorf("agents: two are named %q; give each a name of its own", names[i])
		}
	}
	for _, agent := range f.Agents {
		for _, other := range slices.Concat(agent.SubAgents, agent.HandOffs) {
			if !slices.Contains(names, other) {
				return fmt.Errorf("agent %q refers to the agent %q; want one of %s", agent.Name, other, strings.Join(names, ", "))
			}
		}
	}
	return nil
}

func (f *File) checkTenants() error {
	named := map[string]bool{}
	for _, tenant := range f.Tenants {
		if named[tenant.Name] {
			return fmt.Errorf("tenants: two are named %q; give each a name of its own", tenant.Name)
		}
		named[tenant.Name] = true
		for server := range tenant.MCPHeaders {
			if f.MCPServers[server].URL.Text == "" {
				return fmt.Errorf("tenant %q has mcp_headers for %q; want an entry of mcpServers that has a url", tenant.Name, server)
			}
		}
	}
	return nil
}

func (c *Cluster) check() error {
	if c != nil && (c.Secret.Name == "") == (c.TLS == nil) {
		return errors.New("cluster: want either secret_env or tls")
	}
	return nil
}
