package sqlite

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	driver "modernc.org/sqlite"

	"github.com/agentruntime/agent-runtime/stores/internal/sqlstore"
)

const (
	applicationID = 0x41675274 // "AgRt"
	schemaVersion = 1
	maxReaders    = 4
)

//go:embed schema.sql
var schema string

// None of these changes the file. The writer has no busy timeout, since it
// waits for the lock in its own way.
var (
	readerPragmas = []string{"busy_timeout(10000)", "query_only(1)", "temp_store(memory)"}
	writerPragmas = []string{
		"synchronous(full)", "fullfsync(1)", "secure_delete(1)", "temp_store(memory)",
		"cache_size(-32768)", "wal_autocheckpoint(4096)", "journal_size_limit(67108864)",
	}
)

func openDatabase(ctx context.Context, path string) (*database, error) {
	if path == "" {
		return nil, errors.New("want the path of a file")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := createPrivately(path); err != nil {
		return nil, err
	}
	db := &database{}
	if db.writer.DB, err = connect(path, writerPragmas, 1); err != nil {
		return nil, err
	}
	if err = whileLocked(ctx, func() error { return db.prepare(ctx) }); err == nil {
		db.readers.DB, err = connect(path, readerPragmas, maxReaders)
	}
	if err != nil {
		return nil, errors.Join(describe(err), db.writer.Close())
	}
	return db, nil
}

// creating is held while a new file is open outside SQLite, because closing it
// drops every lock that this process has on it.
var creating sync.Mutex

func createPrivately(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	creating.Lock()
	defer creating.Unlock()
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		return file.Close()
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("want the path of a file, got a folder or a device")
	case info.Size() == 0:
		return os.Chmod(path, 0o600)
	}
	return nil
}

func connect(path string, pragmas []string, connections int) (*sql.DB, error) {
	uri := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{"_pragma": pragmas, "mode": {"rw"}}.Encode(),
	}
	connector, err := driver.NewConnector(uri.String())
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db, nil
}

// prepare creates the tables if the file is empty. Other processes may be
// doing the same.
func (db *database) prepare(ctx context.Context) error {
	empty, err := db.identify(ctx)
	if err != nil {
		return err
	}
	if _, err := db.writer.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil || !empty {
		return err
	}
	return db.transact(func() error {
		if empty, err := db.identify(context.WithoutCancel(ctx)); err != nil || !empty {
			return err
		}
		_, err := db.writer.Exec(schema + fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, schemaVersion))
		return err
	})
}

func (db *database) identify(ctx context.Context) (empty bool, err error) {
	var application, version, tables int
	err = db.writer.QueryRowContext(ctx, `
		SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &tables)
	switch {
	case err != nil:
		return false, err
	case application == applicationID:
		return false, sqlstore.CheckVersion(version, schemaVersion)
	case application != 0 || version != 0 || tables > 0:
		return false, errors.New("it is another program's database; give the store a file of its own")
	}
	return true, nil
}
