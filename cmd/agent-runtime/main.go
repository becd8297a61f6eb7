// Command agent-runtime runs, serves and simulates tool-calling agents.
// Run it with --help for its commands.
package main

import (
	"context"
	"os"
)

func main() {
	os.Exit(execute(context.Background(), &app{in: os.Stdin, out: os.Stdout, log: os.Stderr}, os.Args[1:]))
}
