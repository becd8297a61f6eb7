package mcp_test

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/server/mcp"
	mcptools "github.com/agentruntime/agent-runtime/tools/mcp"
)

// One runtime offers its agent over MCP, and another uses it as a tool.
func ExampleNewHandler() {
	ctx := context.Background()
	rt, err := runtime.New(runtime.Agent{Name: "support", Model: scripted.New(scripted.Text("It ships today."))})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)

	const token = "Bearer example-token"
	handler, err := mcp.NewHandler(rt, func(r *http.Request) (tenant string, err error) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(token)) != 1 {
			return "", errors.New("unknown token")
		}
		return "acme", nil
	})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(handler)
	defer server.Close()
	defer handler.Close()

	source, err := mcptools.New(map[string]mcptools.Server{"shop": {URL: server.URL, Headers: map[string]string{"Authorization": token}}})
	if err != nil {
		log.Fatal(err)
	}
	other, err := runtime.New(runtime.Agent{Model: scripted.New()}, runtime.WithSources(source))
	if err != nil {
		log.Fatal(err)
	}
	defer other.Close(ctx)
	result, _ := other.Call(ctx, "shop__ask_support", []byte(`{"message": "Where is order 1017?", "session": "order-1017"}`))
	fmt.Println(result.Text())
	// Output:
	// It ships today.
	// [session: order-1017]
}

func ExampleServe() {
	ctx := context.Background()
	rt, err := runtime.New(runtime.Agent{Model: scripted.New(scripted.Text("Hello."))})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)
	if err := mcp.Serve(ctx, rt, "", os.Stdin, os.Stdout); err != nil {
		log.Print(err)
	}
}
