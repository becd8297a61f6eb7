package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/internal/testenv"
	"github.com/agentruntime/agent-runtime/internal/testenv/pgtest"
)

// asProgram makes the test binary behave as the command, for tests of real processes.
const asProgram = "AGENT_RUNTIME_TEST_AS_PROGRAM"

// patience bounds every wait. No test depends on how long one takes.
const patience = 30 * time.Second

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	goleak.VerifyTestMain(withPostgres{m})
}

type withPostgres struct{ *testing.M }

func (m withPostgres) Run() int {
	defer http.DefaultClient.CloseIdleConnections()
	return pgtest.Run(m.M)
}

// user is someone with an empty home, and a model server in OPENAI_BASE_URL.
type user struct {
	*testing.T
	home  string
	model *modelServer
}

func newUser(t *testing.T) *user {
	u := &user{T: t, home: t.TempDir(), model: newModelServer(t)}
	for _, name := range []string{"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "GEMINI_API_KEY", tokenVariable} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", u.home)
	t.Setenv("XDG_DATA_HOME", filepath.Join(u.home, "data"))
	t.Setenv("OPENAI_BASE_URL", u.model.URL)
	t.Setenv("TEST_MODEL_URL", u.model.URL)
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	t.Setenv(asProgram, "1")
	return u
}

// write saves a file in a folder that is not the working directory, and returns its path.
func (u *user) write(name, content string) string {
	path := filepath.Join(u.home, "my project", name)
	require.NoError(u, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(u, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// config saves a config file, and returns the flag that names it.
func (u *user) config(content string) string { return "--config=" + u.write("agent.yaml", content) }

func (u *user) storedNothing() {
	u.Helper()
	require.NoDirExists(u, filepath.Join(u.home, "data"))
}

type outcome struct {
	status   int
	out, log string
}

func (o outcome) get(path string) string { return gjson.Get(o.out, path).String() }

func (u *user) pipe(stdin string, args ...string) outcome {
	return u.start(strings.NewReader(stdin), args...).wait()
}

func (u *user) try(args ...string) outcome { return u.pipe("", args...) }

func (u *user) ok(args ...string) outcome {
	u.Helper()
	o := u.try(args...)
	require.Zero(u, o.status, o.log)
	return o
}

func (u *user) fails(complaint string, args ...string) outcome {
	u.Helper()
	o := u.try(args...)
	require.Equal(u, exitFailure, o.status, o.log)
	require.Contains(u, o.log, complaint)
	return o
}

// paste runs, in a shell, the first command in text that starts with the given words.
func (u *user) paste(text, words string) outcome {
	u.Helper()
	_, rest, found := strings.Cut(text, programName()+" "+words)
	require.True(u, found, text)
	rest, _, _ = strings.Cut(rest, "\n")
	return u.launch(exec.Command(testenv.NeedProgram(u, "sh"), "-c", `exec "$0" `+words+rest, self(u))).wait()
}

// running is a command that has been started, in this process or in its own.
type running struct {
	t        testing.TB
	out, log output
	status   int
	done     chan struct{}
	// stop ends the command's context, or kills its process.
	stop    func()
	process *os.Process
}

func (u *user) start(stdin io.Reader, args ...string) *running {
	ctx, cancel := context.WithCancel(context.Background())
	r := &running{t: u, done: make(chan struct{}), stop: cancel}
	u.watch(r, func() int { return execute(ctx, &app{in: stdin, out: &r.out, log: &r.log}, args) })
	return r
}

func (u *user) spawn(args ...string) *running { return u.launch(exec.Command(self(u), args...)) }

func (u *user) launch(cmd *exec.Cmd) *running {
	r := &running{t: u, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &r.out, &r.log
	require.NoError(u, cmd.Start())
	r.process, r.stop = cmd.Process, func() { _ = cmd.Process.Kill() }
	u.watch(r, func() int {
		_ = cmd.Wait()
		return cmd.ProcessState.ExitCode()
	})
	return r
}

func (u *user) watch(r *running, run func() int) {
	go func() {
		defer close(r.done)
		r.status = run()
	}()
	u.Cleanup(func() { r.end() })
}

func (r *running) wait() outcome {
	r.t.Helper()
	receive(r.t, r.done)
	return outcome{status: r.status, out: r.out.String(), log: r.log.String()}
}

func (r *running) end() outcome {
	r.stop()
	return r.wait()
}

func self(tb testing.TB) string {
	path, err := os.Executable()
	require.NoError(tb, err)
	return path
}

func receive(tb testing.TB, signal <-chan struct{}) {
	tb.Helper()
	select {
	case <-signal:
	case <-time.After(patience):
		tb.Fatal("waited in vain")
	}
}

// eventually polls what another process or a socket shows, which no channel reports.
func eventually(tb testing.TB, want string, look func() string) (seen string) {
	tb.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if seen = look(); strings.Contains(seen, want) {
			return seen
		}
	}
	tb.Fatalf("waited in vain for %q in:\n%s", want, seen)
	return seen
}

type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// modelServer speaks Chat Completions, and does as the last message says:
//
//	call NAME JSON   calls a tool, one for each line, and then repeats the last result
//	hold             waits for release, and then answers "released"
//	break TEXT       breaks off in the middle of its first answer, and then says TEXT
//	refuse           gives a 400
//
// Any other message it says back, in two chunks.
type modelServer struct {
	*httptest.Server
	held, release chan struct{}

	mu       sync.Mutex
	requests []modelRequest
}

type modelRequest struct {
	header http.Header
	body   gjson.Result
}

func (r modelRequest) get(path string) string { return r.body.Get(path).String() }

func newModelServer(t *testing.T) *modelServer {
	m := &modelServer{held: make(chan struct{}, 16), release: make(chan struct{})}
	m.Server = httptest.NewServer(m)
	t.Cleanup(m.Close)
	return m
}

func (m *modelServer) last() modelRequest {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests[len(m.requests)-1]
}

func (m *modelServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request := modelRequest{header: r.Header, body: gjson.ParseBytes(body)}
	m.mu.Lock()
	m.requests = append(m.requests, request)
	first := len(m.requests) == 1
	m.mu.Unlock()

	w.Header().Set("Content-Type", "text/event-stream")
	last := request.body.Get("messages|@reverse|0")
	text := last.Get("content").String()
	switch verb, rest, _ := strings.Cut(text, " "); {
	case last.Get("role").String() == "tool":
		say(w, "Result: "+text)
	case verb == "call":
		callTools(w, text)
	case verb == "refuse":
		http.Error(w, `{"error": {"message": "no such model"}}`, http.StatusBadRequest)
	case verb == "break" && first:
		chunk(w, `{"content": "a false start"}`, "null")
		panic(http.ErrAbortHandler)
	case verb == "break":
		say(w, rest)
	case verb == "trail":
		chunk(w, `{"content": "so far"}`, "null")
		<-r.Context().Done()
	case verb == "hold":
		m.held <- struct{}{}
		select {
		case <-m.release:
			say(w, "released")
		case <-r.Context().Done():
		}
	default:
		say(w, text)
	}
}

func say(w http.ResponseWriter, text string) {
	runes := []rune(text)
	chunk(w, `{"content": `+quote(string(runes[:len(runes)/2]))+`}`, "null")
	chunk(w, `{"content": `+quote(string(runes[len(runes)/2:]))+`}`, `"stop"`)
	finish(w)
}

func callTools(w http.ResponseWriter, script string) {
	for i, line := range strings.Split(script, "\n") {
		words := strings.SplitN(line, " ", 3)
		chunk(w, fmt.Sprintf(`{"tool_calls": [{"index": %d, "id": "c%[1]d", "type": "function", "function": {"name": %s, "arguments": %s}}]}`,
			i, quote(words[1]), quote(words[2])), "null")
	}
	chunk(w, "{}", `"tool_calls"`)
	finish(w)
}

func chunk(w http.ResponseWriter, delta, finishReason string) {
	fmt.Fprintf(w, `data: {"choices": [{"index": 0, "delta": %s, "finish_reason": %s}]}`+"\n\n", delta, finishReason)
	_ = http.NewResponseController(w).Flush()
}

func finish(w io.Writer) {
	fmt.Fprint(w, `data: {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}}`+"\n\ndata: [DONE]\n\n")
}

func quote(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}
