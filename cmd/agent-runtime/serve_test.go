package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agentruntime/agent-runtime/internal/testenv/pgtest"
)

// service is a running "serve", and a client of it.
type service struct {
	*running
	url, console, token string
}

var serveArgs = []string{"serve", "--addr", "127.0.0.1:0", "--json"}

func (u *user) serve(args ...string) service {
	return connect(u.start(nil, append(serveArgs, args...)...))
}

func connect(r *running) service {
	r.t.Helper()
	eventually(r.t, `"console"`, func() string { return r.out.String() + r.log.String() })
	where := gjson.Parse(r.out.String())
	return service{running: r, url: where.Get("url").String(), console: where.Get("console").String(), token: where.Get("token").String()}
}

func (s service) as(token string) service {
	s.token = token
	return s
}

// request returns the status and the body, as in "200 {…}".
func (s service) request(method, path, body string) string {
	request, _ := http.NewRequest(method, s.url+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, answer)
}

func (s service) get(path string) string { return s.request(http.MethodGet, path, "") }

func (s service) send(session, text string) string {
	return s.request(http.MethodPost, "/v1/sessions/"+session+"/messages", `{"text": `+quote(text)+`}`)
}

func TestServeMakesATokenAndCanBeReadBeside(t *testing.T) {
	u := newUser(t)
	s := u.serve()
	assert.Equal(t, s.url+"/#token="+s.token, s.console)
	assert.Regexp(t, "^401", s.as("").send("s", "hello"))
	assert.Regexp(t, `^200 .*"hello"`, s.send("s", "hello"))
	assert.Equal(t, "hello", u.ok("sessions", "show", "s", "--json").get("history.1.text"))
	u.fails("choose another address", "serve", "--addr", strings.TrimPrefix(s.url, "http://"))
	assert.Zero(t, s.end().status)
	assert.Equal(t, "again\n", u.ok("run", "--session", "s", "again").out)
}

func TestServeListensOnLoopbackByDefault(t *testing.T) {
	assert.Equal(t, "127.0.0.1:8080", new(app).serveCommand().Flag("addr").DefValue)
}

func TestTheTokenDecidesTheTenantAndIsNeverPrinted(t *testing.T) {
	u := newUser(t)
	config := u.config("tenants: [{name: acme, token_env: ACME_TOKEN}]")
	u.fails("ACME_TOKEN is not set", append(serveArgs, config)...)
	t.Setenv("ACME_TOKEN", "acme-secret")
	t.Setenv(tokenVariable, "acme-secret")
	u.fails("another tenant's too", append(serveArgs, config)...)

	t.Setenv(tokenVariable, "own-secret")
	s := u.serve(config)
	assert.Regexp(t, "^200", s.as("acme-secret").send("s", "hello"))
	assert.Regexp(t, "^404", s.as("own-secret").get("/v1/sessions/s"))
	o := s.end()
	assert.NotContains(t, o.out+o.log, "secret")
	u.ok("sessions", "show", "s", "--tenant", "acme")
}

func TestWhatAShutdownCutsShortResumesAtTheNextStart(t *testing.T) {
	u := newUser(t)
	first := u.serve("--grace", "0")
	go first.send("s", "hold")
	receive(t, u.model.held)
	assert.Zero(t, first.end().status)

	t.Setenv("OPENAI_BASE_URL", "")
	keyless := u.serve()
	assert.Contains(t, keyless.get("/v1/sessions/s"), `"running"`)
	assert.Contains(t, keyless.send("other", "hello"), "OPENAI_API_KEY")
	assert.Contains(t, keyless.end().log, "--demo")

	t.Setenv("OPENAI_BASE_URL", u.model.URL)
	close(u.model.release)
	second := u.serve()
	eventually(t, "released", func() string { return second.get("/v1/sessions/s") })
}

func TestServeDeletesExpiredSessions(t *testing.T) {
	u := newUser(t)
	u.ok("run", "--session", "s", "hello")
	s := u.serve(u.config("expiry: 20ms"))
	eventually(t, "not_found", func() string { return s.get("/v1/sessions/s") })
}

func TestTheDemoNeedsNoKeyFakesToolsAndKeepsNothing(t *testing.T) {
	u := newUser(t)
	t.Setenv("OPENAI_BASE_URL", "")
	u.write("docs/a.txt", "real text")
	s := u.serve("--demo", "--real", "list_files", u.config("tools: {read_file: {root: docs}}"))
	assert.Contains(t, s.send("s", "What is 6 * 7?"), "42")
	assert.Contains(t, s.request(http.MethodPost, "/v1/tools/read_file/call", `{"path": "a.txt"}`), "Simulated")
	assert.Contains(t, s.request(http.MethodPost, "/v1/tools/list_files/call", `{}`), "a.txt")
	assert.Zero(t, s.end().status)
	u.storedNothing()
}

func TestSimulationsLeaveNothingInPostgreSQL(t *testing.T) {
	url := pgtest.Shared(t).Database(t)
	u := newUser(t)
	t.Setenv("DATABASE_URL", url)
	config := u.config(`store: "${DATABASE_URL}"`)
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	tables := func() (count int) {
		require.NoError(t, conn.QueryRow(t.Context(), "SELECT count(*) FROM pg_tables WHERE tablename LIKE 'agent_runtime%'").Scan(&count))
		return count
	}
	demo := u.serve("--demo", config)
	assert.Positive(t, tables())
	assert.Zero(t, demo.end().status)
	u.ok("simulate", "--sessions", "3", "--latency", "0", config)
	assert.Zero(t, tables())
}

func TestAnyNodeOfAClusterTakesAnySession(t *testing.T) {
	url := pgtest.Shared(t).Database(t)
	u := newUser(t)
	const cluster = "cluster: {listen: '127.0.0.1:0', secret_env: CLUSTER_SECRET}\n"
	t.Setenv("CLUSTER_SECRET", strings.Repeat("0123456789abcdef", 4))
	u.fails("set store to a postgres:// URL", append(serveArgs, u.config(cluster))...)

	args := append(serveArgs, u.config(cluster+"store: "+url))
	nodes := []service{connect(u.spawn(args...)), connect(u.spawn(args...))}
	assert.Regexp(t, "^200", nodes[0].send("s", `call add_todo {"task": "shared"}`))
	assert.Regexp(t, "^200 .*shared", nodes[1].send("s", "call list_todos {}"))
}
