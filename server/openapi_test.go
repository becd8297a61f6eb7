package server_test

import (
	"bytes"
	"encoding/json"
	"mime"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type operation struct {
	OperationID string
	Security    *[]any
	Parameters  []struct{ Name, In string }
	Responses   map[string]struct {
		Content map[string]struct{ Schema json.RawMessage }
	}
}

// contract is the OpenAPI document, which is the same for every server.
var contract struct {
	sync.Mutex
	operations map[string]operation // by "METHOD /path"
	routes     http.ServeMux
	compiler   *jsonschema.Compiler
}

func operations(t *testing.T) map[string]operation {
	contract.Lock()
	defer contract.Unlock()
	if contract.operations != nil {
		return contract.operations
	}
	request, response := httptest.NewRequest(http.MethodGet, "/openapi.json", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer acme-token")
	newServer(t, newRuntime(t, echo())).ServeHTTP(response, request)
	var document struct {
		Paths map[string]map[string]operation
	}
	require.NoError(t, json.Unmarshal(response.Body.Bytes(), &document))
	whole, err := jsonschema.UnmarshalJSON(response.Body)
	require.NoError(t, err)
	contract.compiler, contract.operations = jsonschema.NewCompiler(), map[string]operation{}
	require.NoError(t, contract.compiler.AddResource("urn:api", whole))
	for path, methods := range document.Paths {
		for method, described := range methods {
			contract.operations[strings.ToUpper(method)+" "+path] = described
			contract.routes.Handle(strings.ToUpper(method)+" "+path, http.NotFoundHandler())
		}
	}
	return contract.operations
}

// assertDocumented checks a request's query, and its response's status, type and body or event.
func (c client) assertDocumented(response *http.Response, body []byte) {
	c.t.Helper()
	all := operations(c.t)
	asked := httptest.NewRequest(response.Request.Method, strings.TrimPrefix(response.Request.URL.RequestURI(), prefix), nil)
	_, pattern := contract.routes.Handler(asked)
	status := strconv.Itoa(response.StatusCode)
	if response.StatusCode >= http.StatusBadRequest {
		pattern, status = "GET /healthz", "default" // also where there is no route
	} else {
		for name := range asked.URL.Query() {
			assert.Contains(c.t, all[pattern].Parameters, struct{ Name, In string }{name, "query"})
		}
	}
	require.Contains(c.t, all[pattern].Responses, status, pattern)
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	content := all[pattern].Responses[status].Content
	if _, anything := content["*/*"]; anything || len(content)+len(body) == 0 {
		return
	}
	require.Contains(c.t, content, mediaType, pattern)
	if content[mediaType].Schema == nil {
		return
	}
	method, path, _ := strings.Cut(pattern, " ")
	escape := func(name string) string { return url.PathEscape(strings.ReplaceAll(name, "/", "~1")) }
	contract.Lock()
	schema, err := contract.compiler.Compile(strings.Join([]string{
		"urn:api#/paths", escape(path), strings.ToLower(method), "responses", status, "content", escape(mediaType), "schema",
	}, "/"))
	contract.Unlock()
	require.NoError(c.t, err)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	require.NoError(c.t, err)
	assert.NoError(c.t, schema.Validate(value), pattern)
}

var wildcard = regexp.MustCompile(`\{(\w+)\}`)

func TestOpenAPIDocumentIsConsistent(t *testing.T) {
	ids := map[string]bool{}
	for pattern, described := range operations(t) {
		assert.False(t, ids[described.OperationID], "%s is repeated", described.OperationID)
		ids[described.OperationID] = true
		var inPath, declared []string
		for _, match := range wildcard.FindAllStringSubmatch(pattern, -1) {
			inPath = append(inPath, match[1])
		}
		for _, parameter := range described.Parameters {
			if parameter.In == "path" {
				declared = append(declared, parameter.Name)
			}
		}
		assert.Equal(t, inPath, declared, pattern)
	}
	document := serve(t, newRuntime(t, echo())).do("GET /openapi.json", "").body
	references := regexp.MustCompile(`"\$ref":"([^"]*)"`).FindAllStringSubmatch(document, -1)
	require.NotEmpty(t, references)
	contract.Lock()
	defer contract.Unlock()
	for _, reference := range references {
		_, err := contract.compiler.Compile("urn:api" + reference[1])
		assert.NoError(t, err)
	}
}
