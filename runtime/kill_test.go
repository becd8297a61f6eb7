package runtime_test

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores/sqlite"
	"github.com/agentruntime/agent-runtime/tools"
)

const (
	victimDir      = "AGENT_RUNTIME_TEST_VICTIM_DIR"
	victimRound    = "AGENT_RUNTIME_TEST_VICTIM_ROUND"
	victimSessions = 16
)

// refundService issues two refunds for each message. It notes each one in a
// file, outside the store, as a payment provider would.
func refundService(t *testing.T, dir string) *runtime.Runtime {
	store, err := sqlite.Open(t.Context(), filepath.Join(dir, "sessions.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	ledger, err := os.OpenFile(filepath.Join(dir, "refunds"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, ledger.Close()) })
	refund := action("refund", func(ctx context.Context) error {
		_, err := fmt.Fprintln(ledger, tools.CallFrom(ctx).ID)
		return cmp.Or(err, counter.Update(ctx, increment), sleep(ctx, 3*time.Millisecond))
	})
	return start(t, runtime.Agent{Model: callsThenAnswers(calls("refund", "refund"))}, runtime.WithStore(store), runtime.WithTools(refund),
		runtime.WithLimits(runtime.Limits{LeaseTime: time.Second, Recoveries: 100}))
}

// serveUntilKilled prints each message once it is acknowledged.
func serveUntilKilled(t *testing.T, dir string) {
	rt := refundService(t, dir)
	require.NoError(t, rt.Resume(t.Context()))
	for i := range victimSessions {
		go func() {
			for n := 0; ; n++ {
				session, text := rt.Session(fmt.Sprint(i)), fmt.Sprintf("%d/%s/%d", i, os.Getenv(victimRound), n)
				if started, err := session.Start(t.Context(), text); err == nil {
					fmt.Println(text)
					_, _ = session.Wait(t.Context(), started.Turn)
				} else {
					time.Sleep(10 * time.Millisecond) // the last victim's lease
				}
			}
		}()
	}
	time.Sleep(time.Minute)
}

func TestKilledProcessRepeatsNoEffectAndLosesNoMessage(t *testing.T) {
	if dir := os.Getenv(victimDir); dir != "" {
		serveUntilKilled(t, dir)
		return
	}
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	var acknowledged []string
	for round := range 8 {
		victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), victimDir+"="+dir, fmt.Sprint(victimRound, "=", round))
		output, err := victim.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, victim.Start())
		lines, left := bufio.NewScanner(output), 20+random.IntN(60)
		for lines.Scan() {
			acknowledged = append(acknowledged, lines.Text())
			if left--; left == 0 {
				time.Sleep(time.Duration(random.IntN(8000)) * time.Microsecond)
				require.NoError(t, victim.Process.Kill())
			}
		}
		require.ErrorContains(t, victim.Wait(), "killed", acknowledged)
	}

	rt := refundService(t, dir)
	require.NoError(t, rt.Resume(t.Context()))
	answered, outcomes := map[string]int{}, map[string]*messages.Error{}
	for i := range victimSessions {
		session := rt.Session(fmt.Sprint(i))
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			_, err := session.Wait(context.Background(), 0)
			assert.NoError(t, err)
		}, 10*time.Second, 10*time.Millisecond)
		history, err := session.History(t.Context())
		require.NoError(t, err)
		succeeded := 0
		for turn := range slices.Chunk(history, 5) {
			require.Equal(t, "done", turn[4].Text())
			answered[turn[0].Text()]++
			for _, message := range turn[2:4] {
				if outcomes[message.Result.CallID] = message.Result.Error; message.Result.Error == nil {
					succeeded++
				}
			}
		}
		assert.Equal(t, succeeded, stateOf(t, session, counter))
	}
	for _, text := range acknowledged {
		assert.Equal(t, 1, answered[text], "message %s", text)
	}

	ledger, err := os.ReadFile(filepath.Join(dir, "refunds"))
	require.NoError(t, err)
	issued, unknown := map[string]int{}, 0
	for id := range strings.FieldsSeq(string(ledger)) {
		issued[id]++
		assert.Equal(t, 1, issued[id], "a refund was repeated")
		assert.Contains(t, outcomes, id, "a refund is missing from its history")
	}
	for id, failure := range outcomes {
		if failure == nil {
			assert.Equal(t, 1, issued[id], "a refund was reported but not issued")
		} else {
			assert.Equal(t, messages.CodeOutcomeUnknown, failure.Code)
			unknown++
		}
	}
	t.Logf("%d messages acknowledged, %d refunds issued, %d reported as outcome_unknown", len(acknowledged), len(issued), unknown)
}
