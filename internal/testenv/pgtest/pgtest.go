// Package pgtest runs a real PostgreSQL server for tests, on a free loopback
// port and in a temporary folder.
//
// A server takes a second or two to start, so a package's tests share one:
//
//	func TestMain(m *testing.M) { os.Exit(pgtest.Run(m)) }
//	func TestQuery(t *testing.T) { url := pgtest.Shared(t).Database(t) }
//
// A test that stops the server gets its own from [New].
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv"
)

// Password is that of the superuser, "postgres". It is in every URL.
const Password = "pgtest-secret"

// Server is a PostgreSQL cluster with default durability.
type Server struct {
	bin, dir  string
	port      int
	databases atomic.Int64
}

var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Run runs the tests, removes the [Shared] server and returns the exit status.
func Run(m interface{ Run() int }) int {
	defer func() {
		if shared.server != nil {
			shared.server.remove()
		}
	}()
	return m.Run()
}

// Shared returns the one server of this test binary, whose TestMain must call
// [Run]. It starts on first use.
func Shared(tb testing.TB) *Server {
	tb.Helper()
	bin := needPrograms(tb)
	shared.once.Do(func() { shared.server, shared.err = create(bin) })
	require.NoError(tb, shared.err)
	return shared.server
}

// New starts a server that is removed when the test ends.
func New(tb testing.TB) *Server {
	tb.Helper()
	server, err := create(needPrograms(tb))
	require.NoError(tb, err)
	tb.Cleanup(server.remove)
	return server
}

// URL returns the superuser's URL for the database "postgres".
func (s *Server) URL() string { return s.url("postgres") }

// Database creates an empty database and returns the superuser's URL for it.
// It lasts as long as the server.
func (s *Server) Database(tb testing.TB) string {
	tb.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, s.URL())
	require.NoError(tb, err)
	defer conn.Close(ctx)
	name := fmt.Sprintf("test%d", s.databases.Add(1))
	_, err = conn.Exec(ctx, "CREATE DATABASE "+name)
	require.NoError(tb, err)
	return s.url(name)
}

// Stop ends the server as a crash would. What was committed is kept.
func (s *Server) Stop(tb testing.TB) {
	tb.Helper()
	require.NoError(tb, s.stop())
}

// Start restarts a stopped server on the same port, and waits until it answers.
func (s *Server) Start(tb testing.TB) {
	tb.Helper()
	require.NoError(tb, s.start())
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%d/%s?sslmode=disable", Password, s.port, database)
}

func needPrograms(tb testing.TB) (dir string) {
	tb.Helper()
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path)
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(debian) == 0 {
		testenv.Missing(tb, "PostgreSQL's initdb is neither on PATH nor in /usr/lib/postgresql; .ci/run shows how to install it")
	}
	return filepath.Dir(debian[len(debian)-1])
}

func create(bin string) (*Server, error) {
	dir, err := os.MkdirTemp("", "pgtest")
	if err != nil {
		return nil, err
	}
	s := &Server{bin: bin, dir: dir}
	if err := s.initialize(); err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *Server) initialize() error {
	if err := os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o644); err != nil {
		return err
	}
	if err := s.run("initdb", "-D", "data", "-U", "postgres", "--pwfile=password", "--auth=scram-sha-256",
		"--encoding=UTF8", "--locale=C", "--no-sync"); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.port = listener.Addr().(*net.TCPAddr).Port
	if err := listener.Close(); err != nil {
		return err
	}
	return s.start()
}

func (s *Server) start() error {
	options := fmt.Sprintf("-p %d -c listen_addresses=127.0.0.1 -c unix_socket_directories=", s.port)
	err := s.run("pg_ctl", "start", "-D", "data", "-w", "-l", "log", "-o", options)
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		return errors.Join(err, errors.New(string(log)))
	}
	return nil
}

func (s *Server) stop() error { return s.run("pg_ctl", "stop", "-D", "data", "-w", "-m", "immediate") }

func (s *Server) remove() {
	_ = s.stop() // it may be stopped already
	_ = os.RemoveAll(s.dir)
}

func (s *Server) run(program string, args ...string) error {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir = s.dir
	if err := dropRoot(cmd); err != nil {
		return err
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}
