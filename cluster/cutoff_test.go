//go:build unix

package cluster

import (
	"errors"
	"io"
	"net"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv/pgtest"
	"github.com/agentruntime/agent-runtime/runtime"
)

// valve is a proxy that passes nothing while it is locked, as a broken network would.
type valve struct{ sync.RWMutex }

type valveWriter struct {
	io.Writer
	valve *valve
}

func (w valveWriter) Write(data []byte) (int, error) {
	w.valve.RLock()
	defer w.valve.RUnlock()
	return w.Writer.Write(data)
}

// before returns a URL that leads to the database through the valve.
func (v *valve) before(t *testing.T, database string) string {
	through, err := url.Parse(database)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	server := through.Host
	pump := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(valveWriter{to, v}, from)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if upstream, err := net.Dial("tcp", server); err == nil {
				go pump(upstream, client)
				go pump(client, upstream)
			}
		}
	}()
	through.Host = listener.Addr().String()
	return through.String()
}

func TestNodeThatIsCutOffRefusesRequestsAndRejoinsByItself(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1, nodeSettings{Database: pgtest.Shared(t).Database(t)})
	var network valve
	f.settings.Database = network.before(t, f.settings.Database)
	healthy, cutOff := f.nodes[0], f.join("")
	f.awaitAgreement()
	awaitResume := f.plant(cutOff, "planted")

	network.Lock()
	mend := sync.OnceFunc(network.Unlock)
	defer mend()
	awaitResume()
	_, err := cutOff.ask(t.Context(), order{Op: "send", Session: "s", Text: "hello"}, nil)
	require.ErrorIs(t, err, runtime.ErrStore)
	assert.ErrorContains(t, err, "PostgreSQL cannot be reached")

	mend()
	f.awaitAgreement()
	require.Eventually(t, func() bool {
		_, err := cutOff.ask(t.Context(), order{Op: "send", Session: "s", Text: "hello"}, nil)
		return !errors.Is(err, runtime.ErrStore)
	}, patient, 50*time.Millisecond)
	got := healthy.must(t, order{Op: "send", Session: f.sessionsAt(cutOff, "", "back", 1)[0], Text: job{Tag: "back"}.String()})
	assert.Equal(t, cutOff.Process.Pid, witnessOf(t, got.Reply).PID)
	cutOff.drain()() // which its stale call, of an hour, must not hold up
	assert.Equal(t, 1, f.effects()["planted"])
}
