package schema

import (
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/message"
)

// exactCase refuses "Path" where the schema declares "path". As an extra
// property it would pass unchecked, and encoding/json would then read it as path.
type exactCase map[string]*jsonschema.Schema

func requireExactCase(root *jsonschema.Schema) {
	for s := range subschemas(root) {
		if len(s.Properties) > 0 && s.AdditionalProperties != false {
			s.Extensions = append(s.Extensions, exactCase(s.Properties))
		}
	}
}

// Validate implements [jsonschema.SchemaExt].
func (declared exactCase) Validate(ctx *jsonschema.ValidatorContext, value any) {
	members, _ := value.(map[string]any)
	for got := range members {
		if declared[got] != nil {
			continue
		}
		for want := range declared {
			if strings.EqualFold(got, want) {
				ctx.AddError(wrongCase{got, want})
			}
		}
	}
}

type wrongCase struct{ got, want string }

func (wrongCase) KeywordPath() []string { return nil }

func (w wrongCase) LocalizedString(*message.Printer) string {
	return "want the key " + show(w.want) + ", got " + show(w.got)
}
