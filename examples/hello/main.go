package main

import (
	"context"
	"fmt"

	"github.com/agentruntime/agent-runtime/models/openai"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores/sqlite"
	"github.com/agentruntime/agent-runtime/tools"
)

func main() {
	ctx := context.Background()
	multiply := tools.New("multiply", "Multiplies two numbers",
		func(_ context.Context, in struct{ A, B float64 }) (float64, error) { return in.A * in.B, nil })
	store := must(sqlite.Open(ctx, "hello.db"))
	defer store.Close()
	agent := runtime.Agent{Model: openai.New("gpt-6.2-sol")}
	rt := must(runtime.New(agent, runtime.WithTools(multiply), runtime.WithStore(store)))
	defer rt.Close(ctx)
	fmt.Println(must(rt.Session("me").Send(ctx, "Double your last answer, or 21 if there is none.")).Text)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err) // unlike log.Fatal, lets Close release the session
	}
	return value
}
