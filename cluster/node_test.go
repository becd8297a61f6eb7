//go:build unix

package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	goruntime "runtime"
	"syscall"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/bench/workload"
	"github.com/agentruntime/agent-runtime/internal/cputime"
	"github.com/agentruntime/agent-runtime/internal/testenv/pgtest"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores/postgres"
	"github.com/agentruntime/agent-runtime/tools"
)

// This file is the program that each node of a test runs. Proto.Actor's remote
// package has data races when one process starts it twice.

const nodeVariable = "AGENT_RUNTIME_TEST_NODE"

type nodeSettings struct {
	Database, Listen, Secret string
	// Certificates is a folder with the files for LoadTLS.
	Certificates string
	// Effects is the file in which the tool leaves its mark.
	Effects string
	// Workload runs the benchmarks' turn, and not the tests' script.
	Workload bool
}

func TestMain(m *testing.M) {
	encoded := os.Getenv(nodeVariable)
	if encoded == "" {
		goleak.VerifyTestMain(withDatabase{m})
	}
	var settings nodeSettings
	err := json.Unmarshal([]byte(encoded), &settings)
	if err == nil {
		err = runNode(settings)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type withDatabase struct{ m *testing.M }

func (w withDatabase) Run() int { return pgtest.Run(w.m) }

// runNode serves orders until SIGTERM, and fails if closing leaves a goroutine behind.
func runNode(settings nodeSettings) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1) // the test is gone
	}()
	before := goleak.IgnoreCurrent()
	store, err := postgres.Open(ctx, settings.Database)
	if err != nil {
		return err
	}
	config := Config{Listen: cmp.Or(settings.Listen, "127.0.0.1:0"), Secret: settings.Secret}
	if dir := settings.Certificates; dir != "" {
		if config.TLS, err = LoadTLS(dir+"/node.pem", dir+"/node.key", dir+"/ca.pem"); err != nil {
			return err
		}
	}
	node, err := New(store, config)
	if err != nil {
		return err
	}
	rt, err := newTestRuntime(node, settings)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: &orderTaker{rt, node}}
	go func() { _ = server.Serve(listener) }()
	fmt.Println(listener.Addr(), node.Address())
	<-ctx.Done()
	err = rt.Close(context.Background())
	lastWrites, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = server.Shutdown(lastWrites) // it waits for connections that were never used
	return errors.Join(err, server.Close(), store.Close(), findLeaks(before))
}

// findLeaks is patient, since the machine may be busy.
func findLeaks(known goleak.Option) (err error) {
	for range 20 {
		if err = goleak.Find(known); err == nil {
			break
		}
	}
	return err
}

// job is a user's message, and the arguments of the call that the model makes for it.
type job struct {
	Tool string `json:"tool,omitempty"`
	Tag  string `json:"tag,omitempty"`
	// Millis is how long the tool runs. With Gate, it first waits for that file.
	Millis int    `json:"millis,omitempty"`
	Gate   string `json:"gate,omitempty"`
}

const anHour = 3_600_000 // in Millis

func (j job) String() string {
	text, _ := json.Marshal(j)
	return string(text)
}

func (j job) answer() string { return "finished " + j.Tag }

// witness is what the tool saw.
type witness struct {
	PID                 int
	Tenant, User, Trace string
}

var doneTags = tools.NewKey[[]string]("done")

// script calls the tool that a job names and then answers. Other text is echoed.
func script(request *models.Request) scripted.Step {
	var asked job
	var text string
	for _, message := range request.Messages {
		if message.Role == messages.RoleUser {
			text = message.Text()
		}
	}
	usage := messages.Usage{Input: 10}
	switch {
	case text == "overload":
		return scripted.Fail(&models.Error{Status: http.StatusTooManyRequests, Message: "slow down"})
	case json.Unmarshal([]byte(text), &asked) != nil:
		return scripted.Text(text).WithUsage(usage)
	case request.Last().Role == messages.RoleUser:
		return scripted.Calls(scripted.Call(cmp.Or(asked.Tool, "work"), text)).WithUsage(usage)
	default:
		return scripted.Text(asked.answer()).Chunked(4).Paced(5 * time.Millisecond).WithUsage(usage)
	}
}

func newTestRuntime(node *Node, settings nodeSettings) (*runtime.Runtime, error) {
	logger := runtime.WithLogger(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	if settings.Workload {
		return runtime.New(runtime.Agent{Model: scripted.Func(playWorkload), Instructions: workload.Instructions},
			runtime.WithLink(node), logger, runtime.WithTools(workload.NewTools(workload.Tools)...))
	}
	effects, err := os.OpenFile(settings.Effects, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	work := func(ctx context.Context, asked job) (witness, error) {
		if _, err := effects.WriteString(asked.Tag + "\n"); err != nil {
			return witness{}, err
		}
		for closed := asked.Gate != ""; closed && sleep(ctx, 10*time.Millisecond); {
			_, err := os.Stat(asked.Gate)
			closed = err != nil
		}
		sleep(ctx, time.Duration(asked.Millis)*time.Millisecond)
		call := tools.CallFrom(ctx)
		seen := witness{os.Getpid(), call.Tenant, call.User, trace.SpanContextFromContext(ctx).TraceID().String()}
		return seen, cmp.Or(ctx.Err(), tools.Append(ctx, doneTags, asked.Tag))
	}
	return runtime.New(runtime.Agent{Model: scripted.Func(script)}, runtime.WithLink(node), logger,
		runtime.WithTracerProvider(sdktrace.NewTracerProvider()),
		runtime.WithTools(tools.New("work", "Leaves a mark", work, tools.Timeout(time.Hour)),
			tools.New("guarded", "Leaves a mark, if allowed", work, tools.NeedsApproval())),
		runtime.WithTenantBudget(func(tenant string) runtime.TenantBudget {
			if tenant == "thrifty" {
				return runtime.TenantBudget{Tokens: 30}
			}
			return runtime.TenantBudget{}
		}))
}

// order is a test's request to a node: one call of the runtime's API.
type order struct {
	Op, Tenant, Session, Text, User, Call string
	Trace                                 string
	ImageBytes                            int
	Turn                                  int64
	// Sessions are where a "load" runs Turn turns each, streamed if Text is set.
	Sessions []string
}

// report is a line of a node's answer: an event, or last of all the outcome.
type report struct {
	Event   *messages.Event
	Reply   runtime.Reply
	Error   *messages.Error
	Status  int // of a *models.Error
	History []messages.Message
	Members []Member
	CPU     time.Duration
	Heap    uint64
}

func picture(size int) []byte { return bytes.Repeat([]byte("1234567"), size/7+1)[:size] }

func checksum(data []byte) []byte { return fmt.Append(nil, len(data), crc32.ChecksumIEEE(data)) }

type orderTaker struct {
	rt   *runtime.Runtime
	node *Node
}

func (o *orderTaker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var asked order
	var outcome report
	body, _ := io.ReadAll(r.Body)
	err := json.Unmarshal(body, &asked)
	if err == nil {
		err = o.carryOut(r.Context(), &asked, &outcome, func(event messages.Event) {
			if event.Message != nil {
				for _, image := range event.Message.Images() {
					image.Data = checksum(image.Data) // JSON of this size takes a minute under -race
				}
			}
			_ = json.NewEncoder(w).Encode(report{Event: &event})
			_ = http.NewResponseController(w).Flush()
		})
	}
	outcome.Error = messages.AsError(err, "untyped")
	if refusal, ok := errors.AsType[*models.Error](err); ok {
		outcome.Status = refusal.Status
	}
	_ = json.NewEncoder(w).Encode(outcome)
}

func (o *orderTaker) carryOut(ctx context.Context, asked *order, outcome *report, show func(messages.Event)) (err error) {
	session := o.rt.Tenant(asked.Tenant).Session(asked.Session)
	options := []runtime.SendOption{runtime.AsUser(asked.User)}
	if asked.ImageBytes > 0 {
		options = append(options, runtime.WithImage("image/png", picture(asked.ImageBytes)))
	}
	if id, err := trace.TraceIDFromHex(asked.Trace); err == nil {
		ctx = trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: id, SpanID: trace.SpanID{1}, TraceFlags: trace.FlagsSampled}))
	}
	switch asked.Op {
	case "send":
		outcome.Reply, err = session.Send(ctx, asked.Text, options...)
	case "start":
		outcome.Reply, err = session.Start(ctx, asked.Text, options...)
	case "wait":
		outcome.Reply, err = session.Wait(ctx, asked.Turn)
	case "stream", "follow":
		events := session.Events(ctx, 0)
		if asked.Op == "stream" {
			events = session.Stream(ctx, asked.Text, options...)
		}
		for event, err := range events {
			if err != nil {
				return err
			}
			if show(event); event.Reply != nil {
				outcome.Reply = *event.Reply
			}
		}
	case "cancel":
		err = session.Cancel(ctx)
	case "approve":
		err = session.Approve(ctx, asked.Call)
	case "delete":
		err = session.Delete(ctx)
	case "history":
		outcome.History, err = session.History(ctx)
	case "members":
		outcome.Members = o.node.Members()
	case "load":
		err = o.load(ctx, asked)
	case "cpu":
		outcome.CPU = cputime.Used()
	case "heap":
		var stats goruntime.MemStats
		goruntime.GC()
		goruntime.GC()
		goruntime.ReadMemStats(&stats)
		outcome.Heap = stats.HeapAlloc
	default:
		err = fmt.Errorf("unknown order %q", asked.Op)
	}
	return err
}
