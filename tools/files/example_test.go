package files_test

import (
	"context"
	"fmt"
	"log"

	"github.com/agentruntime/agent-runtime/tools/files"
)

func ExampleOpen() {
	folder, err := files.Open(files.Config{Root: "."})
	if err != nil {
		log.Fatal(err)
	}
	defer folder.Close()

	readFile := folder.Tools()[0] // a host passes them all to runtime.WithTools
	_, err = readFile.Call(context.Background(), []byte(`{"path": ".env"}`))
	fmt.Println(err)
	// Output: ".env" is hidden: names that start with a dot cannot be read
}
