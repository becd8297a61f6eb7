package wire_test

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/time/rate"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/internal/wire"
	"github.com/agentruntime/agent-runtime/models/internal/wiretest"
	"github.com/agentruntime/agent-runtime/models/openai"
)

const hello = `{"choices":[{"delta":{"content":"Hello"}}]}`

var answer = wiretest.Stream(hello, "[DONE]")

func retrying(client *http.Client) models.Model {
	return openai.New("m", openai.WithBaseURL("http://model.test"), openai.WithHTTPClient(client))
}

// inTurn answers with one handler after another, and notes when each was asked.
func inTurn(handlers ...http.HandlerFunc) (models.Model, *[]time.Duration) {
	began, times := time.Now(), new([]time.Duration)
	return retrying(wiretest.InMemory(func(w http.ResponseWriter, r *http.Request) {
		handlers[min(len(*times), len(handlers)-1)](w, r)
		*times = append(*times, time.Since(began))
	})), times
}

func TestRetriesBackOffAndEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model, times := inTurn(wiretest.Respond(500, "down"))
		assert.EqualError(t, wiretest.MustFail(t, model, wiretest.Ask()), "HTTP 500: down")
		require.Len(t, *times, 4)
		for i, full := range []float64{0.5, 1, 2} {
			assert.InDelta(t, full*0.875, ((*times)[i+1] - (*times)[i]).Seconds(), full*0.125)
		}
	})
}

func TestRetryAfterIsObeyedUnlessItIsTooLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model, times := inTurn(wiretest.Respond(429, "", "Retry-After", "20"), wiretest.Respond(429, "", "Retry-After", "3600"))
		assert.Equal(t, time.Hour, wiretest.MustFail(t, model, wiretest.Ask()).RetryAfter)
		assert.Equal(t, []time.Duration{0, 20 * time.Second}, *times)
	})
}

func TestACutStreamIsRetriedAfterAReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model, _ := inTurn(wiretest.Stream(hello, `{"choices":[{"delta":{"tool_calls":[{"function":{"name":"f"}}]}}]}`), answer)
		request := wiretest.Ask()
		shown := wiretest.Watch(request)
		assert.Empty(t, wiretest.Must(t, model, request).Message.Calls)
		assert.Equal(t, wiretest.Shown{Text: "Hello", Resets: 1}, *shown)
	})
}

func TestCancellingEndsTheWaitForARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model, times := inTurn(wiretest.Respond(429, "", "Retry-After", "20"))
		for range 2 { // the second waits at the cool-down
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			_, err := model.Generate(ctx, wiretest.Ask())
			cancel()
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}
		assert.Len(t, *times, 1)
	})
}

func TestA429SlowsEveryCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callers = 500
		capacity := rate.NewLimiter(50, 10)
		var refused atomic.Int64
		model := retrying(wiretest.InMemory(func(w http.ResponseWriter, r *http.Request) {
			if capacity.Allow() {
				answer(w, r)
				return
			}
			refused.Add(1)
			wiretest.Respond(429, "", "Retry-After", "1")(w, r)
		}))
		var group sync.WaitGroup
		for range callers {
			group.Go(func() {
				_, err := model.Generate(t.Context(), wiretest.Ask())
				assert.NoError(t, err)
			})
			time.Sleep(time.Millisecond)
		}
		group.Wait()
		assert.Less(t, refused.Load(), int64(callers/20))

		time.Sleep(2 * time.Minute)
		calm := time.Now()
		wiretest.Must(t, model, wiretest.Ask())
		wiretest.Must(t, model, wiretest.Ask())
		assert.Zero(t, time.Since(calm))
	})
}

func TestCallersGiveUpOnAServerThatOnlySays429(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model, began := retrying(wiretest.InMemory(wiretest.Respond(429, "no", "Retry-After", "30"))), time.Now()
		var group sync.WaitGroup
		for range 50 {
			group.Go(func() {
				_, err := model.Generate(t.Context(), wiretest.Ask())
				assert.EqualError(t, err, "HTTP 429: no")
			})
		}
		group.Wait()
		assert.Less(t, time.Since(began), 4*(61+30)*time.Second, "four attempts, each after a wait at the cool-down")
	})
}

// dripping sends each piece after a gap, and then holds the stream open.
func dripping(gap time.Duration, pieces ...string) models.Model {
	return retrying(&http.Client{Transport: wiretest.Transport(func(request *http.Request) *http.Response {
		body, writer := io.Pipe()
		ctx := request.Context()
		context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
		go func() {
			for _, piece := range pieces {
				select {
				case <-time.After(gap):
					_, _ = io.WriteString(writer, piece)
				case <-ctx.Done():
				}
			}
		}()
		return &http.Response{StatusCode: http.StatusOK, Body: body}
	})})
}

func TestSilenceIsLimited(t *testing.T) {
	const gap = 4 * time.Minute
	text, comment := wiretest.Events(hello), ": wait\n\n"
	for name, c := range map[string]struct {
		pieces []string
		took   time.Duration
		fails  bool
	}{
		"nothing":             {nil, 5 * time.Minute, true},
		"stalls":              {[]string{text, text}, 13 * time.Minute, true},
		"only keep-alives":    {strings.SplitAfter(strings.Repeat(comment, 99), "\n\n"), 33 * time.Minute, true},
		"slow, and left open": {[]string{comment, text, wiretest.Events("[DONE]")}, 3*gap + 500*time.Millisecond, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				_, err := dripping(gap, c.pieces...).Generate(t.Context(), wiretest.Ask())
				assert.Equal(t, c.took, time.Since(began))
				if c.fails {
					assert.ErrorContains(t, err, "silence limit of 5m0s")
				} else {
					assert.NoError(t, err)
				}
			})
		})
	}
}

func TestConnectionsAreReusedUntilClosed(t *testing.T) {
	server := wiretest.Serve(t, answer)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	model := connect("chat", server.URL, nil)
	defer models.CloseIdleConnections(model)
	for _, size := range []int{10, 7000, 8000, 2 << 20, 10} {
		text := strings.Repeat("x", size)
		wiretest.Must(t, model, wiretest.Ask(messages.User(text)))
		assert.True(t, text == server.Sent("messages.0.content").Str)
	}
	for _, request := range server.Requests() {
		assert.Equal(t, server.Requests()[0].RemoteAddr, request.RemoteAddr)
	}
}

func TestLargeRequestsWorkOverHTTP2(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		assert.Equal(t, r.ContentLength, n)
		assert.Equal(t, 2, r.ProtoMajor)
		answer(w, r)
	}))
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	request := wiretest.Ask(messages.User(strings.Repeat("x", 1<<20)))

	transport := wire.PooledTransport()
	transport.TLSClientConfig.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	defer transport.CloseIdleConnections()
	assert.Equal(t, "Hello", wiretest.Must(t, connect("chat", server.URL, &http.Client{Transport: transport}), request).Message.Text())
	assert.False(t, wiretest.MustFail(t, connect("chat", server.URL, nil), request).Retryable, "an unknown certificate stays unknown")
}
