//go:build !linux || !(amd64 || arm64)

package python

import (
	"context"
	"errors"
)

var errNoSandbox = errors.New("the sandbox needs bubblewrap on 64-bit Linux; run this program in a Linux virtual machine or under WSL 2, or leave the tool out")

type sandbox struct{}

func newSandbox(context.Context, Config) (*sandbox, error) { return nil, errNoSandbox }

func (*sandbox) run(context.Context, string) (outcome, error) { return outcome{}, errNoSandbox }
