// Package testenv finds what tests need from outside the module. Where that is
// missing, a test skips and says why, except in CI, where it fails.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Missing skips the test for lack of something, or fails it in CI.
func Missing(tb testing.TB, why string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatal(why)
	}
	tb.Skip(why)
}

// NeedProgram returns the path of a program on PATH.
func NeedProgram(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name+" is not on PATH; .ci/run shows how to install it")
	}
	return path
}

// NeedNodeModules returns the node_modules folder that holds the packages of
// .ci/package.json.
func NeedNodeModules(tb testing.TB) string {
	tb.Helper()
	NeedProgram(tb, "node")
	dir := os.Getenv("AGENT_RUNTIME_TEST_NODE_MODULES")
	if dir == "" {
		Missing(tb, "AGENT_RUNTIME_TEST_NODE_MODULES is not set; .ci/run shows how to install the npm packages")
	}
	return dir
}

// Root returns the module's folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// SharedData returns a path in the public test data, which is kept beside the
// checkout rather than in it. The test skips where that folder is absent.
func SharedData(tb testing.TB, elem ...string) string {
	tb.Helper()
	dir := filepath.Join(Root(), "..", "shared", "testdata")
	if _, err := os.Stat(dir); err != nil {
		tb.Skip("the public test data is not in ../shared/testdata")
	}
	return filepath.Join(append([]string{dir}, elem...)...)
}
