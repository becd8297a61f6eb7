//go:build unix

package files

import "syscall"

// readFlags keep an open from waiting for the writer of a FIFO.
const readFlags = syscall.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY
