package openai_test

import (
	"fmt"

	"github.com/agentruntime/agent-runtime/models/openai"
)

func ExampleNew() {
	local := openai.New("qwen3", openai.WithBaseURL("http://localhost:11434/v1"))
	fmt.Println(local.Err())

	mistyped := openai.New("qwen3", openai.WithBaseURL("localhost:11434"))
	fmt.Println(mistyped.Err())
	// Output:
	// <nil>
	// openai: base URL (or OPENAI_BASE_URL): want one like http://localhost:8000/v1
}
