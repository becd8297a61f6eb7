package server

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/invopop/jsonschema"

	"github.com/agentruntime/agent-runtime/messages"
)

// withOpenAPI adds the route of a document that describes all the routes.
func withOpenAPI(routes []route) []route {
	document := sync.OnceValues(func() (json.RawMessage, error) { return describeAPI(routes) })
	routes = append(routes, endpoint("GET /openapi.json", "getOpenAPI", "Gives this document",
		func(*exchange, none) (json.RawMessage, error) { return document() }))
	return routes
}

// object is a piece of the document, whose shape OpenAPI 3.1 lays down.
type object = map[string]any

func describeAPI(routes []route) (json.RawMessage, error) {
	schemas, paths := components{}, map[string]object{}
	for _, route := range routes {
		path := strings.TrimSuffix(route.path, "{$}")
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(route.method)] = schemas.operation(route)
	}
	document, err := json.Marshal(object{
		"openapi":  "3.1.0",
		"info":     object{"title": "agent-runtime", "version": "1"},
		"servers":  []object{{"url": "."}},
		"security": []object{{"bearer": []string{}}},
		"paths":    paths,
		"components": object{
			"securitySchemes": object{"bearer": object{"type": "http", "scheme": "bearer"}},
			"schemas":         schemas,
		},
	})
	return bytes.ReplaceAll(document, []byte(`"#/$defs/`), []byte(`"#/components/schemas/`)), err
}

// components collects the schemas of named types.
type components jsonschema.Definitions

func (c components) operation(r route) object {
	described := object{"operationId": r.name, "summary": r.summary, "responses": c.responses(r)}
	if r.public {
		described["security"] = []object{}
	}
	if r.request != nil {
		described["requestBody"] = object{"required": true, "content": c.json(r.request)}
	}
	var parameters []object
	for _, p := range r.parameters {
		parameters = append(parameters, object{
			"name": p.Name, "in": p.In, "description": p.Description, "required": p.In == inPath, "schema": object{"type": p.Type},
		})
	}
	if parameters != nil {
		described["parameters"] = parameters
	}
	return described
}

func (c components) responses(r route) object {
	content := object{}
	if r.response != nil {
		content = c.json(r.response)
	}
	if r.event != nil {
		content[eventStream] = object{"schema": c.schema(r.event)} // that of each event's data
	}
	if r.mediaType != "" {
		content[r.mediaType] = object{}
	}
	responses := object{"default": object{"description": "An error", "content": c.json(reflect.TypeFor[failure]())}}
	if len(content) == 0 {
		responses["204"] = object{"description": "Done"}
	} else {
		responses["200"] = object{"description": "The answer", "content": content}
	}
	if r.otherStatus != 0 {
		responses[strconv.Itoa(r.otherStatus)] = object{"description": "Accepted", "content": c.json(r.response)}
	}
	return responses
}

func (c components) json(t reflect.Type) object {
	return object{"application/json": object{"schema": c.schema(t)}}
}

func (c components) schema(t reflect.Type) *jsonschema.Schema {
	reflector := jsonschema.Reflector{
		Anonymous:                 true,
		AllowAdditionalProperties: true, // later versions add fields
		Namer: func(t reflect.Type) string {
			if t.Name() == "" {
				return ""
			}
			return strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
		},
		Mapper: func(t reflect.Type) *jsonschema.Schema {
			switch t {
			case reflect.TypeFor[messages.State]():
				return &jsonschema.Schema{Type: "object"}
			case reflect.TypeFor[json.RawMessage]():
				return &jsonschema.Schema{Description: "Any JSON value."}
			}
			return nil
		},
	}
	schema := reflector.ReflectFromType(t)
	maps.Copy(c, schema.Definitions)
	schema.Version, schema.Definitions = "", nil
	return schema
}
