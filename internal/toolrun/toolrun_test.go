package toolrun_test

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/toolrun"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

func raw(name, schema string, opts ...tools.Option) tools.Tool {
	return tools.Raw(name, "Does nothing.", []byte(schema), func(context.Context, json.RawMessage) (any, error) { return "", nil }, opts...)
}

const object = `{ "type": "object" }`

func TestBadDefinitionsAreErrors(t *testing.T) {
	for want, tool := range map[string]tools.Tool{
		"got nil":         nil,
		"want a function": tools.New[struct{}, string]("t", "", nil),
		"want a name":     raw("two words", object),
		"Timeout":         raw("t", object, tools.Timeout(-1)),
		"MaxConcurrent":   raw("t", object, tools.MaxConcurrent(-1)),
		"Retry":           raw("t", object, tools.Retry(0)),
		"RateLimit":       raw("t", object, tools.RateLimit(0, 1)),
		"valid JSON":      raw("t", `{`),
		"required":        raw("t", `{"type":"object","required":"a"}`),
		"an object":       tools.New("t", "", func(context.Context, []int) (int, error) { return 0, nil }),
	} {
		_, err := toolrun.Compile(tool)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheModelIsShownTheTimeoutAndACompactSchema(t *testing.T) {
	tool, err := toolrun.Compile(raw("t", object, tools.Timeout(time.Second)))
	require.NoError(t, err)
	assert.Equal(t, "Does nothing.\n\nA call times out after 1s.", tool.Definition.Description)
	assert.Len(t, tool.Definition.Schema, len(`{"type":"object"}`))
}

func TestUnknownToolsSuggestTheNearestNames(t *testing.T) {
	offered := []string{"add_todo", "calculator", "list_todos", "search"}
	assert.Contains(t, toolrun.Unknown("calclator", offered).Message, "are: calculator,")
	assert.Contains(t, toolrun.Unknown("functions.Search", offered).Message, "are: search,")
	assert.Contains(t, toolrun.Unknown("x", nil).Message, "nor any other")
}

const png = "\x89PNG\r\n\x1a\n"

func TestAResultIsACopyWithImagesLabelledByContent(t *testing.T) {
	image, data := []byte(png), []byte(`{ "n": 9007199254740993 }`)
	result := toolrun.Result(tools.Output{Parts: []messages.Part{messages.ImagePart("image/jpeg", image)}, Data: data}, nil, 100)
	clear(image)
	clear(data)
	assert.Equal(t, &messages.Result{Parts: []messages.Part{messages.ImagePart("image/png", []byte(png))}, Data: []byte(`{"n":9007199254740993}`)}, result)
}

func TestUnusableOutputIsAFailureThatSaysTheToolRan(t *testing.T) {
	for want, output := range map[string]tools.Output{
		"valid JSON as Data": {Data: []byte(`{"a":`)},
		"want a PNG":         {Parts: []messages.Part{messages.ImagePart("image/png", []byte("<svg/>"))}},
		"20 MiB":             {Parts: []messages.Part{messages.ImagePart("image/png", make([]byte, 21<<20))}},
		"text or an image":   {Parts: []messages.Part{{Kind: messages.PartImage}}},
		"1024 parts":         {Parts: make([]messages.Part, 1025)},
	} {
		problem := toolrun.Result(output, nil, 1000).Error
		require.ErrorContains(t, problem, want)
		assert.ErrorContains(t, problem, "the tool ran")
	}
}

func TestTextsShareOneLimitAndStayValid(t *testing.T) {
	parts := []messages.Part{messages.TextPart("a\xff"), messages.TextPart("éé"), messages.TextPart("b")}
	assert.Equal(t, []messages.Part{
		messages.TextPart("a\uFFFD"), messages.TextPart("é"), messages.TextPart("[cut: the last 3 of 7 bytes are missing]"),
	}, toolrun.Result(tools.Output{Parts: parts}, nil, 5).Parts)
}

func TestErrorsGetOneOfAResultsCodes(t *testing.T) {
	code := func(err error) messages.Code { return toolrun.Result(tools.Output{}, err, 100).Error.Code }
	assert.Equal(t, messages.CodePermissionDenied, code(tools.Errorf(messages.CodePermissionDenied, "no")))
	assert.Equal(t, messages.CodeFailed, code(errors.New("no")))
	assert.Equal(t, messages.CodeFailed, code(tools.Errorf("made_up", "no")))
	assert.Equal(t, messages.CodeFailed, code((*fs.PathError)(nil)))
}

func FuzzArgumentsAlwaysBecomeAnObject(f *testing.F) {
	for _, seed := range []string{``, ` null`, `{ "a": [1.0, "é"] }`, `{"a":1,"a":2}`, `{}{}`, "{\"\xff\":1}", `{"a":` + strings.Repeat("[", 9)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, written []byte) {
		arguments, problem := toolrun.NormalizeArguments(written, 1000, 4)
		require.True(t, arguments[0] == '{' && json.Valid(arguments) && utf8.Valid(arguments))
		if problem != nil {
			require.Equal(t, messages.CodeInvalidArguments, problem.Code)
			require.True(t, utf8.ValidString(problem.Message))
			return
		}
		again, problem := toolrun.NormalizeArguments(arguments, 1000, 4)
		require.Nil(t, problem)
		require.Equal(t, arguments, again)
	})
}
