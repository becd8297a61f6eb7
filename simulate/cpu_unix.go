//go:build unix

package simulate

import (
	"syscall"
	"time"
)

// cpuTime returns what the process has used, or 0 if the system does not say.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return 0
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
