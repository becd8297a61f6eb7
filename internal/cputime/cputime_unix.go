//go:build unix

package cputime

import (
	"syscall"
	"time"
)

func used() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for these arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
