// Command agent-runtime runs, serves and simulates tool-calling agents.
// Run it with --help for its commands.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
)

func main() {
	delayFirstCollection()
	os.Exit(execute(context.Background(), &app{in: os.Stdin, out: os.Stdout, log: os.Stderr}, os.Args[1:]))
}

// delayFirstCollection lets a short command end before the garbage collector
// runs, which otherwise takes a seventh of its time. The usual pace follows.
func delayFirstCollection() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(400)
		runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}
