package mcp_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools/mcp"
)

func ExampleNew() {
	server := httptest.NewServer(handlerOf(newServer(nil), true)) // any MCP server, here one with an "echo" tool
	defer server.Close()

	source, err := mcp.New(map[string]mcp.Server{"demo": {URL: server.URL}})
	if err != nil {
		log.Fatal(err)
	}
	model := scripted.New(scripted.Calls(scripted.Call("demo__echo", `{"say":"hello"}`)), scripted.Text("Done."))
	rt, err := runtime.New(runtime.Agent{Model: model}, runtime.WithSources(source))
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	defer rt.Close(ctx)

	reply, err := rt.Session("s1").Send(ctx, "Try the echo tool.")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Calls[0].Output)
	// Output: {"say":"hello"}
}

func ExampleToolName() {
	fmt.Println(mcp.ToolName("files", "read_file"))
	fmt.Println(mcp.ToolName("files", "notes.search"))
	// Output:
	// files__read_file
	// files__notes_search-ee3c0278
}
