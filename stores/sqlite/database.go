package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/sqlstore"
)

// SQLite's write lock has no queue, and its own busy handler backs off so far
// that a busy process can keep another from renewing. So a waiter tries every
// lockPoll, and a writer leaves a gap of lockGap after each lockTurn of work.
const (
	lockPoll    = 500 * time.Microsecond
	lockGap     = 2 * time.Millisecond
	lockTurn    = 100 * time.Millisecond
	lockTimeout = 10 * time.Second
)

const now = "CAST(unixepoch('subsec') * 1000000 AS INTEGER)"

// database is a [sqlstore.Database]. Only the queue's goroutine uses the
// writer, which has one connection, and the fields after it.
type database struct {
	readers pool
	writer  pool
	worked  time.Duration // since the last gap
	// residue is set while the write-ahead log may hold deleted content.
	residue bool
}

// pool prepares each statement once.
type pool struct {
	*sql.DB
	statements sync.Map // of *sql.Stmt, by text
}

func (p *pool) statement(ctx context.Context, text string) (*sql.Stmt, error) {
	if found, ok := p.statements.Load(text); ok {
		return found.(*sql.Stmt), nil
	}
	prepared, err := p.PrepareContext(ctx, text)
	if err != nil {
		return nil, err
	}
	found, raced := p.statements.LoadOrStore(text, prepared)
	if raced {
		err = prepared.Close()
	}
	return found.(*sql.Stmt), err
}

func (p *pool) query(ctx context.Context, row func(sqlstore.Scanner) error, text string, args ...any) error {
	statement, err := p.statement(ctx, text)
	if err != nil {
		return err
	}
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (p *pool) exec(text string, args ...any) error {
	statement, err := p.statement(context.Background(), text)
	if err == nil {
		_, err = statement.Exec(args...)
	}
	return err
}

func (*database) Now() string { return now }

func (db *database) Query(ctx context.Context, row func(sqlstore.Scanner) error, text string, args ...any) error {
	return describe(db.readers.query(ctx, row, text, args...))
}

func (db *database) commit(ctx context.Context, writes []*sqlstore.Write) error {
	if db.worked > lockTurn {
		db.worked = 0
		time.Sleep(lockGap)
	}
	err := whileLocked(ctx, func() error {
		defer func(start time.Time) { db.worked += time.Since(start) }(time.Now())
		return db.transact(func() error { return db.apply(writes) })
	})
	switch code(err) {
	case codes.SQLITE_OK:
		db.scrub(writes)
	case codes.SQLITE_FULL, codes.SQLITE_CORRUPT, codes.SQLITE_CONSTRAINT:
		if len(writes) > 1 {
			db.commitHalves(ctx, writes)
			return nil
		}
	}
	return describe(err)
}

// commitHalves narrows a failure down to the writes that cause it, such as one
// too large for the disk or one on a damaged page.
func (db *database) commitHalves(ctx context.Context, writes []*sqlstore.Write) {
	for _, half := range [][]*sqlstore.Write{writes[:len(writes)/2], writes[len(writes)/2:]} {
		if err := db.commit(ctx, half); err != nil {
			for _, w := range half {
				w.Outcome.Err = err
			}
		}
	}
}

func (db *database) transact(work func() error) error {
	if err := db.writer.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := work()
	if err == nil {
		err = db.writer.exec("COMMIT")
	}
	if err != nil {
		_ = db.writer.exec("ROLLBACK") // after some errors SQLite has done so itself
	}
	return err
}

// scrub empties the write-ahead log after a delete, since secure_delete clears
// only a page's latest version. If a long read is in the way, each Renew tries again.
func (db *database) scrub(writes []*sqlstore.Write) {
	due := false
	for _, w := range writes {
		due = due || w.Kind == sqlstore.Delete && w.Outcome.Held || w.Kind == sqlstore.Renew && db.residue
	}
	if !due {
		return
	}
	var frames, moved int
	_, _ = db.writer.Exec("PRAGMA busy_timeout = 100")
	err := db.writer.QueryRow("PRAGMA wal_checkpoint(TRUNCATE)").Scan(&db.residue, &frames, &moved)
	_, _ = db.writer.Exec("PRAGMA busy_timeout = 0")
	db.residue = db.residue || err != nil
}

// whileLocked repeats attempt for as long as another connection is in its way.
func whileLocked(ctx context.Context, attempt func() error) error {
	for deadline := time.Now().Add(lockTimeout); ; time.Sleep(lockPoll) {
		switch err := attempt(); {
		case code(err) != codes.SQLITE_BUSY:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case time.Now().After(deadline):
			return fmt.Errorf("another process has kept the file locked for %s: %w", lockTimeout, err)
		}
	}
}

// code returns SQLite's primary result code.
func code(err error) int {
	if err == nil {
		return codes.SQLITE_OK
	}
	if failure, ok := errors.AsType[*driver.Error](err); ok {
		return failure.Code() & 0xff
	}
	return codes.SQLITE_ERROR
}

// describe adds the contract's error to SQLite's, where there is one.
func describe(err error) error {
	switch code(err) {
	case codes.SQLITE_FULL:
		return fmt.Errorf("%w: %w", stores.ErrFull, err)
	case codes.SQLITE_CORRUPT:
		return fmt.Errorf("%w: %w", stores.ErrCorrupt, err)
	}
	return err
}
