//go:build unix

package cluster

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores/postgres"
)

const (
	testSecret = "0123456789abcdef0123456789abcdef"
	// patient is how long a test waits for what should take seconds.
	patient = 90 * time.Second
)

// fleet is a cluster of real processes on loopback.
type fleet struct {
	tb       testing.TB
	dir      string
	settings nodeSettings
	store    *postgres.Store // for looking on from outside
	client   *http.Client

	mu      sync.Mutex
	nodes   []*process // those that take orders
	started []*process
}

type process struct {
	*exec.Cmd
	fleet        *fleet
	url, address string
	log          string
	wait         func() error
}

func newFleet(tb testing.TB, size int, settings nodeSettings) *fleet {
	f := &fleet{tb: tb, dir: tb.TempDir(), settings: settings, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	f.settings.Effects = filepath.Join(f.dir, "effects")
	if settings.Certificates == "" {
		f.settings.Secret = testSecret
	}
	tb.Cleanup(f.remove)
	for range size {
		f.join("")
	}
	var err error
	f.store, err = postgres.Open(tb.Context(), settings.Database)
	require.NoError(tb, err)
	f.awaitAgreement()
	return f
}

func (f *fleet) launch(settings nodeSettings) (*process, error) {
	encoded, err := json.Marshal(settings)
	require.NoError(f.tb, err)
	log, err := os.CreateTemp(f.dir, "log")
	require.NoError(f.tb, err)
	defer log.Close()
	p := &process{Cmd: exec.Command(os.Args[0]), fleet: f, log: log.Name()}
	p.Env = append(os.Environ(), nodeVariable+"="+string(encoded), "GORACE=exitcode=0 atexit_sleep_ms=0")
	p.Stderr, p.wait = log, sync.OnceValue(p.Wait)
	_, err = p.StdinPipe()
	require.NoError(f.tb, err)
	stdout, err := p.StdoutPipe()
	require.NoError(f.tb, err)
	require.NoError(f.tb, p.Start())
	f.started = append(f.started, p)
	if _, err := fmt.Fscanln(bufio.NewReader(stdout), &p.url, &p.address); err != nil {
		return nil, errors.Join(p.wait(), errors.New(p.output()))
	}
	return p, nil
}

// join starts a node, on a free port if listen is empty.
func (f *fleet) join(listen string) *process {
	settings := f.settings
	settings.Listen = listen
	p, err := f.launch(settings)
	if err != nil && strings.Contains(err.Error(), "address already in use") {
		return f.join("") // another test has been given the port meanwhile
	}
	require.NoError(f.tb, err)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.nodes = append(f.nodes, p)
	return p
}

func (f *fleet) live() []*process {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.nodes)
}

// awaitAgreement waits until every node lists exactly the live ones.
func (f *fleet) awaitAgreement() {
	nodes := f.live()
	require.EventuallyWithT(f.tb, func(t *assert.CollectT) {
		for _, node := range nodes {
			got, err := node.ask(f.tb.Context(), order{Op: "members"}, nil)
			require.NoError(t, err)
			require.Len(t, got.Members, len(nodes))
			for _, other := range nodes {
				mark := fmt.Sprintf("/%d/", other.Process.Pid)
				require.True(t, slices.ContainsFunc(got.Members, func(m Member) bool { return strings.Contains(m.Name, mark) }))
			}
		}
	}, patient, 50*time.Millisecond)
}

// sessionsAt returns new sessions of a tenant that placement gives to a node.
func (f *fleet) sessionsAt(node *process, tenant, prefix string, count int) (ids []string) {
	var addresses []string
	for _, p := range f.live() {
		addresses = append(addresses, p.address)
	}
	place := placeOn(addresses...)
	for i := 0; len(ids) < count; i++ {
		if id := fmt.Sprint(prefix, "-", i); place(messages.SessionID{Tenant: tenant, ID: id}) == node.address {
			ids = append(ids, id)
		}
	}
	return ids
}

// effects counts the tool's runs by tag.
func (f *fleet) effects() map[string]int {
	marks, _ := os.ReadFile(f.settings.Effects)
	counts := map[string]int{}
	for _, tag := range strings.Fields(string(marks)) {
		counts[tag]++
	}
	return counts
}

func (f *fleet) awaitEffect(tag string) {
	require.Eventually(f.tb, func() bool { return f.effects()[tag] > 0 }, patient, 10*time.Millisecond, "the call %s never ran", tag)
}

func (f *fleet) remove() {
	for _, p := range f.started {
		_ = p.Process.Kill()
		_ = p.wait()
		output := p.output()
		assert.Empty(f.tb, ownRaces(output))
		assert.NotContains(f.tb, output, "panic:")
		if f.tb.Failed() {
			f.tb.Logf("node %d at %s:\n%s", p.Process.Pid, p.address, output[max(len(output)-4000, 0):])
		}
	}
	f.client.CloseIdleConnections()
	if f.store != nil {
		assert.NoError(f.tb, f.store.Close())
	}
}

var racingAccess = regexp.MustCompile(`(?mi)^(?:previous )?(?:atomic )?(?:read|write) at .*\n(?:  .*\n)+`)

// ownRaces returns the racing accesses whose innermost frame, of this module's
// and Proto.Actor's, is this module's. Proto.Actor has races of its own.
func ownRaces(output string) (races []string) {
	for _, access := range racingAccess.FindAllString(output, -1) {
		theirs, _, _ := strings.Cut(access, "protoactor-go")
		if strings.Contains(theirs, "/agent-runtime/") {
			races = append(races, access)
		}
	}
	return races
}

func (p *process) output() string {
	output, _ := os.ReadFile(p.log)
	return string(output)
}

func (p *process) signal(signal syscall.Signal) {
	require.NoError(p.fleet.tb, p.Process.Signal(signal))
}

func (p *process) withdraw() {
	f := p.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	f.nodes = slices.DeleteFunc(f.nodes, func(other *process) bool { return other == p })
}

func (p *process) kill() {
	p.withdraw()
	p.signal(syscall.SIGKILL)
	_ = p.wait()
}

// drain tells the node to close. The function waits for it to have done so cleanly.
func (p *process) drain() (awaitExit func()) {
	p.withdraw()
	p.signal(syscall.SIGTERM)
	return func() { require.NoError(p.fleet.tb, p.wait(), p.output()) }
}

// ask gives the node an order. The error is the runtime's or the connection's.
func (p *process) ask(ctx context.Context, asked order, show func(messages.Event)) (report, error) {
	body, err := json.Marshal(asked)
	if err != nil {
		return report{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+p.url, bytes.NewReader(body))
	if err != nil {
		return report{}, err
	}
	response, err := p.fleet.client.Do(request)
	if err != nil {
		return report{}, err
	}
	defer response.Body.Close()
	for lines := json.NewDecoder(response.Body); ; {
		var line report
		switch err := lines.Decode(&line); {
		case err != nil:
			return line, err
		case line.Error != nil:
			return line, line.Error
		case line.Event == nil:
			return line, nil
		case show != nil:
			show(*line.Event)
		}
	}
}

func (p *process) must(tb testing.TB, asked order) report {
	tb.Helper()
	got, err := p.ask(tb.Context(), asked, nil)
	require.NoError(tb, err)
	return got
}
