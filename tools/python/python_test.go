//go:build linux && (amd64 || arm64)

package python_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/internal/testenv"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
	"github.com/agentruntime/agent-runtime/tools/python"
)

// Every program here bounds itself, so a limit that fails costs the machine little.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type outcome struct {
	ExitStatus     int `json:"exit_status"`
	Stdout, Stderr string
}

var defaultTool = sync.OnceValues(func() (tools.Tool, error) { return python.New(context.Background(), python.Config{}) })

func newTool(t *testing.T, config python.Config) tools.Tool {
	t.Helper()
	testenv.NeedProgram(t, "bwrap")
	tool, err := defaultTool()
	if err != nil {
		testenv.Missing(t, err.Error())
	}
	if config != (python.Config{}) {
		tool, err = python.New(t.Context(), config)
		require.NoError(t, err)
	}
	return tool
}

func call(ctx context.Context, tool tools.Tool, code string) (ran outcome, err error) {
	arguments, _ := json.Marshal(map[string]string{"code": code})
	output, err := tool.Call(ctx, arguments)
	if err == nil {
		err = json.Unmarshal(output.Data, &ran)
	}
	return ran, err
}

func run(t *testing.T, tool tools.Tool, code string) outcome {
	t.Helper()
	ran, err := call(t.Context(), tool, code)
	require.NoError(t, err)
	return ran
}

// openDir returns a folder that the sandbox's user could read, were it mounted.
func openDir(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o755))
	require.NoError(t, os.Chmod(dir, 0o755))
	return dir
}

func TestModelGetsBothStreamsAndTheStatus(t *testing.T) {
	tool := newTool(t, python.Config{})
	assert.Equal(t, outcome{3, "世界\n", "oops\n"}, run(t, tool, "import sys\nprint('世界')\nprint('oops', file=sys.stderr)\nsys.exit(3)"))
	assert.Contains(t, run(t, tool, "x = 1\nprint(x / 0)").Stderr, "line 2, in <module>\n    print(x / 0)")
	assert.Equal(t, 137, run(t, tool, "import os\nos.kill(os.getpid(), 9)").ExitStatus)
	assert.Equal(t, "a\uFFFD", run(t, tool, `import os; os.write(1, b"a\xff")`).Stdout)
	assert.Contains(t, run(t, tool, "input()").Stderr, "EOFError")
	assert.Equal(t, outcome{Stdout: "1\n"}, run(t, tool, strings.Repeat("# a long program\n", 50_000)+"print(1)"))
}

func TestStandardLibraryWorks(t *testing.T) {
	assert.Equal(t, outcome{Stdout: "[1, 2] b'4\\n' 5\n"}, run(t, newTool(t, python.Config{}), `
import asyncio, ctypes, decimal, hashlib, multiprocessing, sqlite3, ssl, subprocess, sys, tempfile, zlib
if __name__ == "__main__":
    asyncio.run(asyncio.sleep(0))
    open("helper.py", "w").write("five = 5")
    import helper
    with multiprocessing.Pool(2) as pool:
        print(pool.map(abs, [-1, -2]), subprocess.check_output([sys.executable, "-c", "print(4)"]), helper.five)`))
}

func TestCodeSeesNothingOfTheHost(t *testing.T) {
	t.Setenv("HOST_SECRET", "s3cret")
	secret := filepath.Join(openDir(t), "secret")
	require.NoError(t, os.WriteFile(secret, nil, 0o644))
	ran := run(t, newTool(t, python.Config{}), fmt.Sprintf(`
import os
assert "s3cret" not in str(os.environ)
for path in %q, "/etc/passwd", "/proc", "/sys", "/home", "/usr/src", "/usr/bin/env":
    assert not os.path.exists(path), path
for path in "/", "/dev", "/code", os.path.dirname(os.__file__):
    assert not os.access(path, os.W_OK), path
for fd in range(3, 128):
    try:
        os.fstat(fd)
    except OSError:
        continue
    print("open:", fd)
assert os.getuid() != 0`, secret))
	assert.Equal(t, outcome{}, ran)
}

func TestCodeCannotReachTheHostsLoopback(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	ran := run(t, newTool(t, python.Config{}),
		fmt.Sprintf(`import socket; socket.create_connection(("127.0.0.1", %d), 5)`, listener.Addr().(*net.TCPAddr).Port))
	assert.Contains(t, ran.Stderr, "ConnectionRefusedError")
}

func TestScratchIsCappedAndNotKept(t *testing.T) {
	tool := newTool(t, python.Config{MaxScratch: 1 << 20})
	for _, dir := range []string{".", "/dev/shm"} {
		assert.Contains(t, run(t, tool, fmt.Sprintf(`open("%s/a", "wb").write(bytes(2 << 20))`, dir)).Stderr, "No space left")
	}
	assert.Equal(t, "[]\n", run(t, tool, "import os; print(os.listdir())").Stdout)
}

func TestOutputKeepsItsStartAndEnd(t *testing.T) {
	ran := run(t, newTool(t, python.Config{MaxOutput: 10}), `print("start" + "x" * 1_000_000 + "last")`)
	assert.Equal(t, "start\n[1000000 bytes cut here: the limit is 10. Print less.]\nlast\n", ran.Stdout)
}

func TestTimeLimitKeepsWhatWasPrinted(t *testing.T) {
	_, err := call(t.Context(), newTool(t, python.Config{Timeout: 2 * time.Second}), "import time\nprint('so far')\ntime.sleep(30)")
	assert.ErrorIs(t, err, &messages.Error{Code: messages.CodeTimeout})
	assert.ErrorContains(t, err, "time limit of 2s\nstdout:\nso far")
}

func TestProcessesAreCappedAndTheCapCannotBeRaised(t *testing.T) {
	ran := run(t, newTool(t, python.Config{MaxProcesses: 4}), `
import os, resource, time
try:
    resource.setrlimit(resource.RLIMIT_NPROC, (20, 20))
except ValueError:
    pass
for count in range(1, 10):
    try:
        if os.fork() == 0:
            time.sleep(20)
            os._exit(0)
    except BlockingIOError:
        break
print(count)`)
	assert.Equal(t, outcome{Stdout: "4\n"}, ran)
}

func TestMemoryIsCappedForOneProcessAndForAll(t *testing.T) {
	tool := newTool(t, python.Config{MaxMemory: 64 << 20})
	assert.Contains(t, run(t, tool, `b"x" * (80 << 20)`).Stderr, "MemoryError")
	_, err := call(t.Context(), tool, `
import os, time
os.fork()
os.fork()
held = b"x" * (24 << 20)
time.sleep(20)`)
	assert.ErrorContains(t, err, "together passed the memory limit of 64 MiB")
	assert.Equal(t, outcome{}, run(t, tool, `
import subprocess, sys
held = b"x" * (36 << 20)
for _ in range(5):
    subprocess.run([sys.executable, "-S", "-c", ""], check=True)`))
}

func TestMemoryThatNoLimitCountsIsRefused(t *testing.T) {
	tool := newTool(t, python.Config{})
	for _, code := range []string{
		`import os; os.memfd_create("a")`,
		`import mmap; mmap.mmap(-1, 4096)`,
		`import ctypes, os
if ctypes.CDLL(None, use_errno=True).shmget(0, 4096, 0o600) < 0: raise OSError(ctypes.get_errno(), "")`,
	} {
		assert.Contains(t, run(t, tool, code).Stderr, "PermissionError", code)
	}
}

func TestWithoutASandboxTheToolRefusesToStart(t *testing.T) {
	dir := openDir(t)
	path := os.Getenv("PATH")
	t.Setenv("PATH", dir)
	_, err := python.New(t.Context(), python.Config{})
	assert.ErrorContains(t, err, "apt install bubblewrap")

	t.Setenv("PATH", dir+":"+path)
	testenv.NeedProgram(t, "python3")
	refusal := "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "bwrap"), []byte(refusal), 0o755))
	_, err = python.New(t.Context(), python.Config{})
	assert.ErrorContains(t, err, "setting up uid map: Permission denied; bubblewrap needs unprivileged user namespaces")
}

func TestBadConfigSaysWhatToChange(t *testing.T) {
	newTool(t, python.Config{})
	for want, config := range map[string]python.Config{
		"must be positive":        {Timeout: -1},
		"not a working Python 3":  {Interpreter: "/no/such/python"},
		"raise the memory limit,": {MaxMemory: 512},
	} {
		_, err := python.New(t.Context(), config)
		assert.ErrorContains(t, err, want)
	}
}

func TestVirtualEnvironmentBehindAShimBringsOnlyItsPackages(t *testing.T) {
	dir := openDir(t)
	system := testenv.NeedProgram(t, "/usr/bin/python3")
	require.NoError(t, exec.Command(system, "-m", "venv", "--without-pip", dir).Run())
	packages, _ := filepath.Glob(filepath.Join(dir, "lib/*/site-packages"))
	require.Len(t, packages, 1)
	require.NoError(t, os.WriteFile(filepath.Join(packages[0], "mine.py"), []byte("answer = 42"), 0o644))
	shim := filepath.Join(dir, "shim")
	require.NoError(t, os.WriteFile(shim, []byte("#!/bin/sh\nexec "+dir+"/bin/python \"$@\"\n"), 0o755))

	config := python.Config{Interpreter: shim}
	ran := run(t, newTool(t, config), fmt.Sprintf("import mine, os; print(mine.answer, os.path.exists(%q))", shim))
	assert.Equal(t, outcome{Stdout: "42 False\n"}, ran)

	if os.Geteuid() == 0 {
		require.NoError(t, os.Chmod(dir, 0o700))
		_, err := python.New(t.Context(), config)
		assert.ErrorContains(t, err, "where every user can read them")
	}
}
