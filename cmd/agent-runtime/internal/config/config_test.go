package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/agentruntime/agent-runtime/internal/testenv"
)

func mustParse(t *testing.T, text string) *File {
	t.Helper()
	file, err := parse([]byte(text))
	require.NoError(t, err)
	return file
}

func read(tb testing.TB, path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(tb, err)
	return string(data)
}

func TestAWholeFileLoadsWithoutAnySecret(t *testing.T) {
	file, err := Load("testdata/handbook.yaml")
	require.NoError(t, err)
	assert.Equal(t, "MY_KEY", file.Agents[0].Model.APIKey.Name)
	assert.Equal(t, []string{"run_code"}, file.Agents[0].Approve)
	assert.Equal(t, Duration(10*time.Second), file.Tools.RunCode.Timeout)
	assert.Equal(t, "./notes", file.MCPServers["files"].Args[2].Text)
	assert.Equal(t, "ACME_TOKEN", file.Tenants[0].Token.Name)

	folder, err := filepath.Abs("testdata")
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(folder, "handbook"), file.Path(file.Tools.ReadFile.Root))
	assert.Equal(t, []string{"npx", filepath.Join(folder, "server")}, []string{file.Program("npx"), file.Program("./server")})
}

func TestAFileAsWindowsEditorsSaveItReadsTheSame(t *testing.T) {
	clean := "agents:\n  - instructions: |\n      Grüße\n      你好\n\n    model: {api_key_env: KEY}\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for _, saved := range []string{crlf, "\ufeff" + crlf, little, big} {
		assert.Equal(t, mustParse(t, clean), mustParse(t, saved))
	}
}

func TestJSONWithEscapedEmojiReadsRight(t *testing.T) {
	file := mustParse(t, `{"agents": [{"instructions": "\u00e9\n\ud83d\uDE00 \\ud83d\\ude00"}]}`)
	assert.Equal(t, "é\n😀 \\ud83d\\ude00", file.Agents[0].Instructions)
}

func TestAnAgentWhoseToolsAreAllCommentedOutDoesNotGetEveryTool(t *testing.T) {
	_, err := parse([]byte("agents:\n- tools:\n  # - calculator\n"))
	assert.ErrorContains(t, err, "line 2: agents[0].tools: the list is missing; write [] for none")
}

func TestAMistakeIsRefusedWithItsPlaceAndWhatWouldBeRight(t *testing.T) {
	for text, want := range map[string]string{
		"agents:\n- name: a\n  instruction: x":           `line 3: agents[0]: unknown key "instruction"; want one of name, description, instructions`,
		"mcpservers: {}":                                 `line 1: unknown key "mcpservers"`,
		"agents:\n- model:\n    fallback: [{nme: x}]":    `line 3: agents[0].model.fallback[0]: unknown key "nme"`,
		"limits: &l {idle_time: 1s}\nagents: [{<<: *l}]": `line 1: agents[0]: unknown key "idle_time"`,
		"store: a\n\nstore: b":                           `line 3: mapping key "store" already defined at line 1`,
		"store: a\n---\nstore: b":                        "line 2: want one YAML document",
		"agents:\n\t- name: a":                           "indented by spaces",
		"agents: [{model: &m {fallback: [*m]}}]":         "contains itself",
		"agents: {name: a}":                              "line 1: agents: want a list",
		"agents: [{approve: run_code}]":                  "agents[0].approve: want a list",
		"agents: [{max_steps: 2.5}]":                     "want a whole number",
		"agents: [{max_steps: -1}]":                      "0 or more",
		"agents: [{model: {provider: claude}}]":          "want one of openai, anthropic, gemini",
		"agents: [{}, {}]":                               `two are named "assistant"`,
		"agents: [{hand_offs: [billing]}]":               `refers to the agent "billing"`,
		"tools: {run_code: false}":                       "tools.run_code: want keys with values",
		"tools: {run_code: {timeout: 10}}":               "with its unit",
		"tools: {run_code: {max_memory: '1,5GB'}}":       "want a size",
		"tools:\n  read_file:":                           `line 2: tools.read_file: the key "root" is missing`,
		"store:":                                         "the value is missing",
		"store: ${input:url}":                            "want ${NAME}",
		"tenants: [{name: a}]":                           `"token_env" is missing`,
		"cluster: {listen: ':1'}":                        "either secret_env or tls",
		strings.Repeat("#", maxFileBytes+1):              "over the limit",

		"tenants: [{name: a, token_env: A, mcp_headers: {crm: {X: y}}}]": `mcp_headers for "crm"`,
	} {
		_, err := parse([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestASecretPastedInPlaceOfItsNameIsNotRepeated(t *testing.T) {
	_, err := parse([]byte("agents: [{model: {api_key_env: sk-hunter2}}]"))
	require.ErrorContains(t, err, "not its value")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestShorthandsAnchorsAndUnits(t *testing.T) {
	file := mustParse(t, `
agents:
  - {name: &n a, model: *n, tools: []}
  - {name: b, model: &m {name: big, retries: 0}}
  - {name: c, model: {<<: *m, name: small}}
tools: {run_code: }
expiry: 1.5d
limits: {result_bytes: 2KiB}`)
	assert.Equal(t, Agent{Name: "a", Model: Model{Name: "a"}, Tools: []string{}}, file.Agents[0])
	assert.Equal(t, Model{Name: "small", Retries: new(0)}, file.Agents[2].Model)
	assert.Equal(t, Toolbox{RunCode: &RunCode{}}, file.Tools)
	assert.Equal(t, Duration(36*time.Hour), file.Expiry)
	assert.Equal(t, Size(2048), file.Limits.ResultBytes)
	assert.Equal(t, &File{}, mustParse(t, "# nothing yet\n"))
}

func TestTemplatesReadTheEnvironmentOnce(t *testing.T) {
	t.Setenv("SET", "${OTHER}")
	var env Env
	assert.Equal(t, "${OTHER} ${OTHER} spare  ${SET} $SET pa$$word",
		env.Expand(mustParse(t, "store: ${SET} ${env:SET} ${UNSET:-spare} ${UNSET:-} $${SET} $SET pa$$word").Store))
	require.NoError(t, env.Err())
	env.Expand(mustParse(t, "\nstore: ${UNSET}").Store)
	assert.EqualError(t, env.Err(), "the environment variable UNSET is not set, but line 2 of the config file needs it")
}

func TestTheManualsExamplesLoadAndItNamesEveryKey(t *testing.T) {
	manual := read(t, testenv.Root(), "docs", "config.md")
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual, -1)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		mustParse(t, example[1])
	}
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(section reflect.Type) {
		switch kind := section.Kind(); {
		case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map:
			visit(section.Elem())
		case kind == reflect.Struct && !seen[section]:
			seen[section] = true
			fields, _ := fieldsOf(section)
			for key, field := range fields {
				assert.True(t, strings.Contains(manual, "`"+key+"`"), key)
				visit(field.Type)
			}
		}
	}
	visit(reflect.TypeFor[File]())
}

func FuzzParseGivesAFileOrAnError(f *testing.F) {
	f.Add(read(f, "testdata", "handbook.yaml"))
	f.Add("agents: [&a {name: &n x, model: *n}, {<<: [*a], name: y}, ~]\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parse([]byte(text))
		require.True(t, file != nil || err != nil)
	})
}
