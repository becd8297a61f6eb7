//go:build linux && (amd64 || arm64)

package python

import (
	"context"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	memoryInterval = 10 * time.Millisecond
	// inodeSize is about what the kernel spends on a scratch file, however empty.
	inodeSize = 1 << 10
)

// watchMemory stops a sandbox whose processes together use more than limit. The
// kernel limits each process alone; a limit on the sum would take a cgroup, which
// most hosts may not create.
func watchMemory(ctx context.Context, init int, limit int64, stop context.CancelCauseFunc) {
	ticker := time.NewTicker(memoryInterval)
	defer ticker.Stop()
	pid := strconv.Itoa(init)
	for wasOver := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// One reading is not enough: between vfork and exec, memory shows twice.
		over := treeMemory(pid)+scratchInodes(pid)*inodeSize > limit
		if over && wasOver {
			stop(errMemory)
			return
		}
		wasOver = over
	}
}

// treeMemory returns the bytes that a process and its descendants hold. One that
// ends meanwhile counts as nothing.
func treeMemory(pid string) int64 {
	var own, descendants int64
	threads, _ := os.ReadDir("/proc/" + pid + "/task")
	for _, thread := range threads {
		dir := "/proc/" + pid + "/task/" + thread.Name()
		if own == 0 { // threads share memory, but one that has ended shows none
			status, _ := os.ReadFile(dir + "/status")
			own = statusMemory(string(status))
		}
		children, _ := os.ReadFile(dir + "/children")
		for child := range strings.FieldsSeq(string(children)) {
			descendants += treeMemory(child)
		}
	}
	return own + descendants
}

// statusMemory leaves out mapped files, which are the host's or in the scratch folder.
func statusMemory(status string) (bytes int64) {
	for line := range strings.Lines(status) {
		if name, value, _ := strings.Cut(line, ":"); name == "RssAnon" || name == "VmSwap" || name == "VmPTE" {
			kib, _ := strconv.ParseInt(strings.Trim(value, " \tkB\n"), 10, 64)
			bytes += kib << 10
		}
	}
	return bytes
}

// scratchInodes counts the scratch folder's files, where the host may look into it.
func scratchInodes(pid string) int64 {
	var usage unix.Statfs_t
	if unix.Statfs("/proc/"+pid+"/root/tmp", &usage) != nil {
		return 0
	}
	return int64(usage.Files - usage.Ffree)
}
