package answer

import (
	"encoding/json"
	"fmt"
	"reflect"
	"sync"

	"github.com/tidwall/sjson"

	"github.com/agentruntime/agent-runtime/internal/schema"
)

// Schema describes the answers that decode into one Go type.
type Schema struct {
	// Shown is for the model.
	Shown json.RawMessage
	// Stored is for the journal and [Checker.Check]. It also names the type,
	// since an int64 and a big.Int have one schema but take different answers.
	Stored json.RawMessage
}

// A program has a fixed number of types, which bounds both tables.
var (
	schemas sync.Map // reflect.Type → Schema
	types   sync.Map // string(Schema.Stored) → reflect.Type
)

// For returns t's schema. From then on, this process also refuses answers that
// satisfy the stored schema but do not decode into t.
func For(t reflect.Type) (Schema, error) {
	if known, found := schemas.Load(t); found {
		return known.(Schema), nil
	}
	shown, err := schema.For(t)
	if err == nil {
		_, err = schema.Compile(shown)
	}
	if err != nil {
		return Schema{}, err
	}
	for namesake := 1; ; namesake++ {
		stored, err := sjson.SetBytes(shown, "x-go-type", fmt.Sprintf("%v #%d", t, namesake))
		if err != nil {
			return Schema{}, err
		}
		if owner, _ := types.LoadOrStore(string(stored), t); owner == t {
			made := Schema{Shown: shown, Stored: stored}
			schemas.Store(t, made)
			return made, nil
		}
	}
}

// decodes tries value on the type behind a stored schema, if that is known here.
func decodes(stored, value json.RawMessage) error {
	t, known := types.Load(string(stored))
	if !known {
		return nil
	}
	return schema.Decode(value, reflect.New(t.(reflect.Type)).Interface())
}
