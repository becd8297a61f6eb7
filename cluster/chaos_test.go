//go:build unix

package cluster

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/internal/testenv/pgtest"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

var (
	faultCount = flag.Int("faults", 5, "faults in the chaos test; every five hold one of each kind")
	chaosSeed  = flag.Uint64("seed", 1, "seed of the chaos test")
	userCount  = flag.Int("users", 12, "users in the chaos test, two to a session")
)

// chaos is a fleet under load. It judges the fleet only by what its users were
// told, the store's contents and the marks that the tool left.
type chaos struct {
	*fleet
	t        *testing.T
	database *pgtest.Server
	random   *rand.Rand

	// harm is odd during a fault that may cut a call short.
	harm     atomic.Int64
	finished []atomic.Int64 // messages, by user

	sent      sync.Map // tag → *sending
	failovers []time.Duration
}

// sending is a message as its user knows it.
type sending struct {
	session      string
	acknowledged bool
	harmed       bool
	err          error
	cursors      []int64
}

func TestFaultsLoseNothingAndRepeatNothing(t *testing.T) {
	t.Parallel()
	database := pgtest.New(t)
	c := &chaos{
		fleet: newFleet(t, 3, nodeSettings{Database: database.URL()}), t: t, database: database,
		random: rand.New(rand.NewPCG(*chaosSeed, 0)), finished: make([]atomic.Int64, *userCount),
	}
	stopped, stop := context.WithCancel(t.Context())
	defer stop()
	var users sync.WaitGroup
	for user := range *userCount {
		users.Go(func() { c.converse(stopped, user) })
	}
	faults := []struct {
		name    string
		harmful bool
		inject  func()
	}{
		{"kill", true, c.kill}, {"pause", true, c.pause}, {"database restart", true, c.restartDatabase},
		{"join", false, c.grow}, {"rolling restart", false, c.restartEach},
	}
	c.awaitProgress()
	for i := range *faultCount {
		if i%len(faults) == 0 {
			c.random.Shuffle(len(faults), func(a, b int) { faults[a], faults[b] = faults[b], faults[a] })
		}
		fault, began := faults[i%len(faults)], time.Now()
		if fault.harmful {
			c.harm.Add(1)
		}
		fault.inject()
		c.awaitAgreement()
		c.awaitProgress()
		if fault.harmful {
			c.harm.Add(1)
		}
		t.Logf("fault %d, %s: over after %v", i+1, fault.name, time.Since(began).Round(100*time.Millisecond))
	}
	stop()
	users.Wait()
	c.audit()
}

// converse sends through any node, without idempotency keys, and never sends a message again.
func (c *chaos) converse(stopped context.Context, user int) {
	random, ctx := rand.New(rand.NewPCG(*chaosSeed, uint64(user+1))), c.t.Context()
	anyNode := func() *process { nodes := c.live(); return nodes[random.IntN(len(nodes))] }
	for n := 0; stopped.Err() == nil; n++ {
		asked := job{Tag: fmt.Sprintf("u%d.%d", user, n), Millis: random.IntN(200)}
		message, harm := &sending{session: fmt.Sprintf("s%d.%d", user/2, n/25)}, c.harm.Load()
		op := []string{"send", "stream", "start"}[random.IntN(3)]
		var seen screen
		got, err := anyNode().ask(ctx, order{Op: op, Session: message.session, Text: asked.String()}, seen.show)
		assert.Empty(c.t, seen.faults, asked.Tag)
		if err == nil && op != "start" {
			assert.Equal(c.t, asked.answer(), got.Reply.Text)
		}
		message.err, message.acknowledged = err, err == nil || len(seen.cursors) > 0
		if err == nil && op == "stream" {
			message.cursors = seen.cursors
		}
		// Until the turn is over, a fault can still hit it.
		for settled := err == nil && op != "start"; !settled && sleep(ctx, 50*time.Millisecond); {
			got, _ = anyNode().ask(ctx, order{Op: "wait", Session: message.session}, nil)
			settled = got.Reply.Status != "" || got.Error != nil && got.Error.Code == messages.CodeNotFound
		}
		message.harmed = harm%2 == 1 || c.harm.Load() != harm
		c.sent.Store(asked.Tag, message)
		c.finished[user].Add(1)
	}
}

// awaitProgress waits until every user has begun and finished a message.
func (c *chaos) awaitProgress() {
	var before []int64
	for user := range c.finished {
		before = append(before, c.finished[user].Load())
	}
	for user := range c.finished {
		require.Eventually(c.t, func() bool { return c.finished[user].Load() >= before[user]+2 }, patient, 20*time.Millisecond, "user %d is stuck", user)
	}
}

func (c *chaos) victim() *process {
	nodes := c.live()
	return nodes[c.random.IntN(len(nodes))]
}

// plant starts a turn on a node that nobody asks about again. The function waits
// until another node has resumed it, and returns when that was.
func (f *fleet) plant(node *process, tag string) (awaitResume func() time.Time) {
	id := messages.SessionID{ID: f.sessionsAt(node, "", tag, 1)[0]}
	node.must(f.tb, order{Op: "start", Session: id.ID, Text: job{Tag: tag, Millis: anHour}.String()})
	f.awaitEffect(tag)
	return func() (resumed time.Time) {
		require.Eventually(f.tb, func() bool {
			records, _ := f.store.Read(f.tb.Context(), id, 0, 100)
			i := slices.IndexFunc(records, func(r messages.Record) bool { return r.Fact.Type() == messages.EventTurnResumed })
			if i >= 0 {
				resumed = records[i].Time()
			}
			return i >= 0 && records[len(records)-1].Fact.Type() == messages.EventTurnEnded
		}, patient, 100*time.Millisecond, "the turn was not resumed")
		return resumed
	}
}

func (c *chaos) kill() {
	victim := c.victim()
	awaitResume, died := c.plant(victim, fmt.Sprint("planted", c.harm.Load())), time.Now()
	victim.kill()
	if c.random.IntN(2) == 0 {
		c.join(victim.address) // as a supervisor would, while its old leases still count
	} else {
		defer c.join("")
	}
	c.failovers = append(c.failovers, awaitResume().Sub(died).Round(time.Millisecond))
}

func (c *chaos) pause() {
	victim := c.victim()
	awaitResume, paused := c.plant(victim, fmt.Sprint("planted", c.harm.Load())), time.Now()
	victim.signal(syscall.SIGSTOP)
	defer victim.signal(syscall.SIGCONT)
	c.failovers = append(c.failovers, awaitResume().Sub(paused).Round(time.Millisecond))
	time.Sleep(10*time.Second - time.Since(paused))
}

func (c *chaos) restartDatabase() {
	c.database.Stop(c.t)
	stopped := time.Now()
	for _, node := range c.live() {
		_, err := node.ask(c.t.Context(), order{Op: "send", Session: "during the outage", Text: "hello"}, nil)
		require.ErrorIs(c.t, err, runtime.ErrStore)
	}
	c.t.Logf("without a database, every node had refused a request after %v", time.Since(stopped).Round(time.Millisecond))
	time.Sleep(time.Duration(c.random.IntN(8000)) * time.Millisecond) // often for longer than a lease
	c.database.Start(c.t)
}

func (c *chaos) grow() {
	leaving := c.victim()
	c.join("")
	c.awaitAgreement()
	c.awaitProgress()
	leaving.drain()()
}

func (c *chaos) restartEach() {
	for _, node := range c.live() {
		node.drain()()
		c.join(node.address)
	}
}

func (c *chaos) audit() {
	effects, bySession := c.effects(), map[string]map[string]*sending{}
	counts := map[string]int{}
	for tag, value := range c.sent.Range {
		message := value.(*sending)
		if bySession[message.session] == nil {
			bySession[message.session] = map[string]*sending{}
		}
		bySession[message.session][tag.(string)] = message
		counts["sent"]++
		if message.acknowledged {
			counts["acknowledged"]++
		}
		if message.err != nil {
			code := messages.AsError(message.err, "connection").Code
			counts["error "+string(code)]++
			allowed := []messages.Code{"connection", messages.CodeClosed} // the user's own node is gone
			if message.harmed {
				allowed = append(allowed, messages.CodeStore)
			}
			assert.Contains(c.t, allowed, code, "%s: %v", tag, message.err)
		}
	}
	for tag, runs := range effects {
		assert.Equal(c.t, 1, runs, "the effect of %s", tag)
	}
	for id, sent := range bySession {
		counts["outcome_unknown"] += c.auditSession(messages.SessionID{ID: id}, sent, effects)
	}
	c.t.Logf("%d faults, %d sessions, %d effects, messages: %v", *faultCount, len(bySession), len(effects), counts)
	c.t.Logf("failovers: %v", slices.Sorted(slices.Values(c.failovers)))
}

func (c *chaos) auditSession(id messages.SessionID, sent map[string]*sending, effects map[string]int) (unknown int) {
	t := c.t
	var folded journal.Session
	require.Eventually(t, func() bool {
		var err error
		folded, err = journal.LoadWhole(t.Context(), c.store, id) // which refuses a gap or a fork
		return folded.Status() == messages.StatusIdle && (err == nil || messages.AsError(err, "").Code == messages.CodeNotFound)
	}, patient, 100*time.Millisecond, "session %s", id.ID)
	cursors, turnOf := map[int64][]int64{}, map[string]int64{}
	for record, err := range journal.Records(t.Context(), c.store, id, 0) {
		require.NoError(t, err)
		cursors[record.Turn] = append(cursors[record.Turn], record.Seq)
		if accepted, ok := record.Fact.(messages.Accepted); ok {
			turnOf[accepted.Message.Text()] = record.Turn
		}
	}

	var succeeded []string
	stored := map[string]int{}
	for turn := range slices.Chunk(folded.History(), 4) {
		var asked job
		require.NoError(t, json.Unmarshal([]byte(turn[0].Text()), &asked))
		require.True(t, len(turn) == 4 && len(turn[1].Calls) == 1 && turn[2].Result != nil, "%s: want a question, a call, a result and an answer", asked.Tag)
		assert.Equal(t, asked.answer(), turn[3].Text())
		stored[asked.Tag]++
		message := sent[asked.Tag]
		if message.cursors != nil {
			assert.Equal(t, cursors[turnOf[asked.String()]], message.cursors, "the stream of %s", asked.Tag)
		}
		if failure := turn[2].Result.Error; failure != nil {
			assert.Equal(t, messages.CodeOutcomeUnknown, failure.Code)
			assert.True(t, message.harmed, "%s was cut short by a join or a drain", asked.Tag)
			unknown++
			continue
		}
		assert.Equal(t, 1, effects[asked.Tag])
		succeeded = append(succeeded, asked.Tag)
	}
	for tag, message := range sent {
		assert.LessOrEqual(t, stored[tag], 1, "%s started two turns", tag)
		assert.False(t, stored[tag] == 0 && (message.acknowledged || effects[tag] > 0), "%s was lost", tag)
	}
	state, err := doneTags.In(folded.State)
	require.NoError(t, err)
	assert.Equal(t, succeeded, state)
	return unknown
}
