package python_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/agentruntime/agent-runtime/tools/python"
)

// This example needs bubblewrap, so it is compiled but not run.
func ExampleNew() {
	ctx := context.Background()
	runCode, err := python.New(ctx, python.Config{Timeout: 10 * time.Second})
	if err != nil {
		log.Fatal(err) // says how to get a sandbox
	}
	output, err := runCode.Call(ctx, []byte(`{"code": "print(2 ** 100)"}`))
	fmt.Println(string(output.Data), err)
}
