package server_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/server"
)

func ExampleNew() {
	rt, err := runtime.New(runtime.Agent{Model: scripted.New(scripted.Text("Hello."))})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(context.Background())
	agents, err := server.New(rt, server.BearerTokens(map[string]string{"a-long-secret": "acme"}))
	if err != nil {
		log.Fatal(err)
	}
	defer agents.Close()

	mux := http.NewServeMux()
	mux.Handle("/agents/", http.StripPrefix("/agents", agents))

	request := httptest.NewRequest(http.MethodPost, "/agents/v1/sessions/s/messages", strings.NewReader(`{"text": "Hi"}`))
	request.Header.Set("Authorization", "Bearer a-long-secret")
	response := httptest.NewRecorder()
	mux.ServeHTTP(response, request)
	before, _, _ := strings.Cut(response.Body.String(), `,"calls"`)
	fmt.Println(response.Code, before)
	// Output: 200 {"session":"s","turn":1,"status":"done","text":"Hello."
}
