package wiring

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/config"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/memory"
	"github.com/agentruntime/agent-runtime/stores/postgres"
	"github.com/agentruntime/agent-runtime/stores/sqlite"
)

// Storage says what a command needs of the configured store.
type Storage int

const (
	// NoStore keeps sessions in memory.
	NoStore Storage = iota
	// Lasting opens the store, and makes it if need be.
	Lasting
	// Existing is Lasting, except that a missing SQLite file counts as an empty store.
	Existing
	// Throwaway opens an empty store of the same kind, and removes it afterwards.
	Throwaway
)

const storeFile = "sessions.db"

// openStore also returns the function that closes the store.
func (p Plan) openStore(ctx context.Context) (stores.Store, func() error, error) {
	var env config.Env
	location := env.Expand(p.File.Store)
	switch {
	case p.Storage == NoStore:
		return emptyStore()
	case env.Err() != nil:
		return nil, nil, env.Err()
	case isPostgres(location) && p.Storage == Throwaway:
		return closable(postgres.OpenTemporary(ctx, location))
	case isPostgres(location):
		return closable(postgres.Open(ctx, location))
	case p.Storage == Throwaway:
		return temporarySQLite(ctx)
	}
	path, err := p.sqlitePath(location)
	if err != nil {
		return nil, nil, err
	}
	if _, err := os.Stat(path); p.Storage == Existing && errors.Is(err, fs.ErrNotExist) {
		return emptyStore()
	}
	return closable(sqlite.Open(ctx, path))
}

func emptyStore() (stores.Store, func() error, error) {
	return memory.New(), func() error { return nil }, nil
}

func closable[S interface {
	stores.Store
	Close() error
}](store S, err error) (stores.Store, func() error, error) {
	if err != nil {
		return nil, nil, err
	}
	return store, store.Close, nil
}

func temporarySQLite(ctx context.Context) (stores.Store, func() error, error) {
	dir, err := os.MkdirTemp("", "agent-runtime-")
	if err != nil {
		return nil, nil, err
	}
	store, err := sqlite.Open(ctx, filepath.Join(dir, storeFile))
	if err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(dir))
	}
	return store, func() error { return errors.Join(store.Close(), os.RemoveAll(dir)) }, nil
}

func (p Plan) sqlitePath(location string) (string, error) {
	path, prefixed := cutSQLite(location)
	switch {
	case !prefixed && (strings.Contains(path, "://") || strings.Contains(path, "=")):
		// Another database's address must not become a file's name, nor be repeated with its password.
		return "", errors.New("store: want a postgres:// URL, or the path of a SQLite file")
	case path != "":
		return p.File.Path(path), nil
	case p.DataDir != "":
		return filepath.Join(p.DataDir, storeFile), nil
	}
	dir, err := userDataDir()
	if err != nil {
		return "", fmt.Errorf("finding the data directory: %w; name one with --data-dir", err)
	}
	return filepath.Join(dir, "agent-runtime", storeFile), nil
}

func userDataDir() (string, error) {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share"), err
}

func isPostgres(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// cutSQLite returns what follows "sqlite:" or "sqlite://", or else all of location.
func cutSQLite(location string) (path string, found bool) {
	scheme, rest, _ := strings.Cut(location, ":")
	if !strings.EqualFold(scheme, "sqlite") {
		return location, false
	}
	return strings.TrimPrefix(rest, "//"), true
}
