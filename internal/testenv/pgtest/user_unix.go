//go:build unix

package pgtest

import (
	"os"
	"os/exec"
	"syscall"
)

// dropRoot gives the command and its folder to the user "nobody", since
// PostgreSQL refuses to run as root.
func dropRoot(cmd *exec.Cmd) error {
	if os.Geteuid() != 0 {
		return nil
	}
	const nobody = 65534
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return os.Chown(cmd.Dir, nobody, nobody)
}
