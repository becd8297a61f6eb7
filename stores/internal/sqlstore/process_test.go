package sqlstore_test

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/stores/internal/fixture"
)

const writerSessions = 32

func writerSession(owner string, i int) string { return owner + strconv.Itoa(i) }

// writeForever is a child process that prints each append once it is acknowledged.
func writeForever(p place, owner string) {
	ctx := context.Background()
	store, err := p.connect(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for i := range writerSessions {
		go func() {
			lease := fixture.Lease(owner, writerSession(owner, i))
			_, err := store.Acquire(ctx, lease)
			for head := int64(0); err == nil; head += 2 {
				if err = store.Append(ctx, fixture.Said(lease, head, 2, strings.Repeat("x", 1000))); err == nil {
					fmt.Println(lease.Session.ID, head+2)
				}
			}
			log.Fatal(err)
		}()
	}
	select {}
}

type writer struct {
	*exec.Cmd
	lines        *bufio.Scanner
	acknowledged map[string]int
}

func startWriter(t *testing.T, p place, owner string) *writer {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "writer", string(p), owner)
	cmd.Stderr = os.Stderr
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it is always killed
	return &writer{cmd, bufio.NewScanner(output), map[string]int{}}
}

// follow reads n acknowledgements, and reports whether there were that many.
func (w *writer) follow(n int) bool {
	for ; n > 0 && w.lines.Scan(); n-- {
		id, head, _ := strings.Cut(w.lines.Text(), " ")
		w.acknowledged[id], _ = strconv.Atoi(head)
	}
	return n == 0
}

func TestKilledProcessesLoseNothingAcknowledged(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		writers := []*writer{startWriter(t, p, "a"), startWriter(t, p, "b"), startWriter(t, p, "c")}
		for _, w := range writers {
			require.True(t, w.follow(200))
		}
		store := p.open(t)
		require.NoError(t, store.Renew(t.Context(), "heir", time.Minute), "beside busy processes")
		for _, w := range writers {
			require.NoError(t, w.Process.Kill())
			w.follow(1 << 30)
			for id, head := range w.acknowledged {
				journal, err := store.Acquire(t.Context(), fixture.Lease("heir", id))
				require.NoError(t, err)
				assert.Contains(t, []int{head, head + 2}, len(journal.Records))
			}
		}
	})
}
