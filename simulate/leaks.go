package simulate

import (
	"path"
	"reflect"
	"runtime/pprof"
	"strings"
	"time"
)

// leakedGoroutines returns the stacks of a run's goroutines that are still in this
// module's code, or called from it. Goroutines inherit the run's label, so those of
// a parallel test do not count. Nor does a library's own, such as a connection pool's.
func leakedGoroutines(label string) (stacks []string) {
	const patience = 5 * time.Second
	module := path.Dir(reflect.TypeFor[Config]().PkgPath()) + "/"
	for pause := time.Millisecond; ; pause *= 2 {
		var profile strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder cannot fail
		stacks = nil
		for group := range strings.SplitSeq(profile.String(), "\n\n") {
			if strings.Contains(group, label) && strings.Contains(group, module) {
				stacks = append(stacks, describeGoroutines(group))
			}
		}
		if len(stacks) == 0 || pause > patience/2 {
			return stacks
		}
		time.Sleep(pause)
	}
}

// describeGoroutines shortens a profile's entry: a count and addresses, labels, then a line for each frame.
func describeGoroutines(group string) string {
	var count string
	var functions []string
	for line := range strings.Lines(group) {
		switch fields := strings.Fields(line); {
		case len(fields) > 1 && fields[1] == "@":
			count = fields[0]
		case len(fields) > 3 && strings.HasPrefix(fields[1], "0x"):
			function, _, _ := strings.Cut(path.Base(fields[2]), "+0x")
			functions = append(functions, function+" ("+path.Base(fields[3])+")")
		}
	}
	return count + " still in " + strings.Join(functions[:min(len(functions), 6)], " < ")
}
