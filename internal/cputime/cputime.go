// Package cputime measures work by CPU time, which other processes on the
// machine disturb far less than they do the clock.
package cputime

import "time"

// Used returns the user and system time of this process so far.
func Used() time.Duration { return used() }
