package sqlite

import (
	"bytes"
	"database/sql"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/fixture"
	"github.com/agentruntime/agent-runtime/stores/storetest"
)

var update = flag.Bool("update", false, "rewrite the sample in testdata")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newPath(tb testing.TB) string { return filepath.Join(tb.TempDir(), "store.db") }

func open(tb testing.TB, path string) *Store {
	tb.Helper()
	store, err := Open(tb.Context(), path)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, store.Close()) })
	return store
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) stores.Store { return open(t, newPath(t)) })
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func TestTheSampleOfVersion1StaysReadable(t *testing.T) {
	const sample = "testdata/store-v1.sqlite"
	batch := stores.Batch{
		Lease: fixture.Lease("a", "sample"), Records: fixture.Records(), Checkpoint: fixture.Checkpoint(3),
		Status: messages.StatusIdle, Usage: fixture.Usage,
	}
	if *update {
		require.NoError(t, os.RemoveAll(sample))
		store := open(t, sample)
		fixture.Start(t, store, batch)
		require.NoError(t, store.Close())
	}
	path := newPath(t)
	require.NoError(t, os.WriteFile(path, read(t, sample), 0o600))
	store := open(t, path)

	journal, err := store.Acquire(t.Context(), fixture.Lease("b", "sample"))
	require.NoError(t, err)
	assert.Equal(t, stores.Journal{Checkpoint: batch.Checkpoint, Records: batch.Records[3:]}, journal)
	records, err := store.Read(t.Context(), batch.Lease.Session, 0, 100)
	require.NoError(t, err)
	assert.Equal(t, batch.Records, records)
	usage, err := store.Usage(t.Context(), "", time.Time{})
	require.NoError(t, err)
	assert.Equal(t, fixture.Usage, usage)
}

func TestFilesArePrivateAndAtTheExactPath(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither these modes nor these names")
	}
	dir := filepath.Join(t.TempDir(), "new folder?#")
	const name = "file:é 100%41 a?mode=memory&b#c.db"
	fixture.Start(t, open(t, filepath.Join(dir, name)), fixture.Said(fixture.Lease("a", "s"), 0, 1, "text"))

	for file, mode := range map[string]os.FileMode{"": 0o700, name: 0o600, name + "-wal": 0o600, name + "-shm": 0o600} {
		info, err := os.Stat(filepath.Join(dir, file))
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode().Perm(), file)
	}
}

func TestWhatIsNotOurStoreIsRefusedUntouched(t *testing.T) {
	run := func(path, statement string) {
		db, err := sql.Open("sqlite", path)
		require.NoError(t, err)
		_, err = db.Exec(statement)
		require.NoError(t, err)
		require.NoError(t, db.Close())
	}
	refusal := func(path string) error {
		before := read(t, path)
		_, err := Open(t.Context(), path)
		assert.Equal(t, before, read(t, path))
		return err
	}
	newer, foreign, text := newPath(t), newPath(t), newPath(t)
	require.NoError(t, open(t, newer).Close())
	run(newer, "PRAGMA user_version = 2")
	assert.ErrorIs(t, refusal(newer), stores.ErrNewerFormat)

	run(foreign, "CREATE TABLE orders (id)")
	assert.ErrorContains(t, refusal(foreign), "another program's database")

	require.NoError(t, os.WriteFile(text, []byte(strings.Repeat("notes\n", 100)), 0o600))
	assert.ErrorContains(t, refusal(text), "not a database")

	for _, path := range []string{"", t.TempDir()} {
		_, err := Open(t.Context(), path)
		assert.ErrorContains(t, err, "want the path of a file")
	}
}

func TestDeletedContentIsGoneFromEveryFile(t *testing.T) {
	path := newPath(t)
	store := open(t, path)
	holds := func(text string) bool {
		return bytes.Contains(append(read(t, path), read(t, path+"-wal")...), []byte(text))
	}
	fixture.Start(t, store, fixture.Said(fixture.Lease("a", "other"), 0, 1, "kept"))
	batch := fixture.Said(fixture.Lease("a", "secret-id"), 0, 200, strings.Repeat("secret ", 20))
	batch.Checkpoint = &messages.Checkpoint{Seq: 1, Window: []*messages.Message{new(messages.User("secret"))}}
	fixture.Start(t, store, batch)
	require.True(t, holds("secret"))

	require.NoError(t, store.Delete(t.Context(), batch.Lease))
	assert.False(t, holds("secret"))
	assert.True(t, holds("kept"))
}

func TestAFullDiskFailsOnlyWhatDoesNotFit(t *testing.T) {
	store := open(t, newPath(t))
	batches := make([]stores.Batch, 8)
	for i := range batches {
		lease := fixture.Lease("a", strconv.Itoa(i))
		fixture.Start(t, store, fixture.Said(lease, 0, 1, "text"))
		batches[i] = fixture.Said(lease, 1, 1, "small")
	}
	large := fixture.Said(batches[0].Lease, 1, 1, strings.Repeat("x", 1<<20))
	require.NoError(t, store.db.writer.exec("PRAGMA max_page_count = 50")) // fails as a full disk does

	var wg sync.WaitGroup
	wg.Go(func() { assert.ErrorIs(t, store.Append(t.Context(), large), stores.ErrFull) })
	for _, batch := range batches[1:] {
		wg.Go(func() { assert.NoError(t, store.Append(t.Context(), batch)) })
	}
	wg.Wait()

	require.NoError(t, store.db.writer.exec("PRAGMA max_page_count = 100000"))
	require.NoError(t, store.Append(t.Context(), large))
}
