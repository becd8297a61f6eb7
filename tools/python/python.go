// Package python provides the tool run_code, which runs real Python inside
// bubblewrap. It works on Linux, on amd64 and arm64; elsewhere [New] fails.
//
// Each call gets a new sandbox with no network, none of the host's environment,
// no files but the interpreter's, and an empty scratch folder. The sandbox shares
// the host's kernel, so it is as strong as a container, not as a virtual machine.
package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

// Config chooses the interpreter and the limits of each call. The zero value works.
type Config struct {
	// Interpreter is a path, or a name on PATH. It may be a pyenv shim or belong to
	// a virtual or conda environment, whose packages the code can then import. The
	// default is /usr/bin/python3 if that exists, and otherwise python3 on PATH.
	Interpreter string
	// Timeout limits the time that the code runs. The default is 30 s.
	Timeout time.Duration
	// MaxMemory limits, in bytes, each process's address space and the memory that
	// all of them use together. The default is 512 MiB.
	MaxMemory int64
	// MaxProcesses limits processes and threads together. The default is 32.
	MaxProcesses int
	// MaxScratch is the size in bytes of the scratch folder, which is held in
	// memory, on top of MaxMemory. The default is 64 MiB.
	MaxScratch int64
	// MaxOutput is how many bytes of stdout, and of stderr, are kept: half from
	// the start and half from the end. The default is 32 KiB.
	MaxOutput int
	// MaxConcurrent limits the sandboxes that run at once. The default is 4.
	MaxConcurrent int
}

type arguments struct {
	Code string `json:"code" jsonschema_description:"A whole Python program. Print what you want to see"`
}

type outcome struct {
	// ExitStatus is 128 plus the signal's number if one ended the program.
	ExitStatus int    `json:"exit_status"`
	Stdout     string `json:"stdout"`
	Stderr     string `json:"stderr"`
}

// The reasons for which a sandbox is stopped from outside.
var (
	errTime   = errors.New("time limit")
	errMemory = errors.New("memory limit")
)

// New returns run_code, once it has seen a sandbox start and hold its limits.
// Otherwise its error says how to get one: code never runs unconfined. ctx covers
// the start only.
func New(ctx context.Context, config Config) (tools.Tool, error) {
	if min(int64(config.Timeout), config.MaxMemory, int64(config.MaxProcesses), config.MaxScratch,
		int64(config.MaxOutput), int64(config.MaxConcurrent)) < 0 {
		return nil, errors.New("run_code: each limit must be positive, or zero for its default")
	}
	config.Timeout = cmp.Or(config.Timeout, 30*time.Second)
	config.MaxMemory = cmp.Or(config.MaxMemory, 512<<20)
	config.MaxProcesses = cmp.Or(config.MaxProcesses, 32)
	config.MaxScratch = cmp.Or(config.MaxScratch, 64<<20)
	config.MaxOutput = cmp.Or(config.MaxOutput, 32<<10)

	box, err := newSandbox(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("run_code: %w", err)
	}
	description := fmt.Sprintf("Run a Python program and get its exit status, stdout and stderr. "+
		"There is no network, shell or input, and nothing is kept between calls. "+
		"It may run for %s, use %s of memory and write %s in the working folder.",
		config.Timeout, size(config.MaxMemory), size(config.MaxScratch))
	options := []tools.Option{tools.Idempotent(), tools.MaxConcurrent(cmp.Or(config.MaxConcurrent, 4))}
	if config.Timeout > 30*time.Second {
		// The runtime's own timeout also covers the wait for a slot, and must not come first.
		options = append(options, tools.Timeout(2*config.Timeout))
	}
	return tools.New("run_code", description, func(ctx context.Context, in arguments) (outcome, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, config.Timeout, errTime)
		defer cancel()
		ran, err := box.run(ctx, in.Code)
		switch {
		case errors.Is(err, errTime):
			err = tools.Errorf(messages.CodeTimeout, "the code was stopped at the time limit of %s%s", config.Timeout, ran.soFar())
		case errors.Is(err, errMemory):
			err = fmt.Errorf("the code was stopped: its processes together passed the memory limit of %s%s", size(config.MaxMemory), ran.soFar())
		}
		return ran, err
	}, options...), nil
}

func (o outcome) soFar() string {
	return "\nstdout:\n" + o.Stdout + "\nstderr:\n" + o.Stderr
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
