package relay

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type serveFunc func(context.Context, messages.Command) (messages.Reply, error)

func (f serveFunc) Do(ctx context.Context, command messages.Command, _ func(messages.Event) bool) (messages.Reply, error) {
	return f(ctx, command)
}

func newExchange(serve serveFunc, send func(string, []byte)) *Exchange {
	return New(Config{Local: serve, Send: send, Reconnect: func(string) {}, Silence: 4 * time.Second, Rest: time.Second})
}

// connect returns a function that calls serve. The server reads nothing for as long as pause says.
func connect(t *testing.T, serve serveFunc, pause *atomic.Int64) serveFunc {
	toCaller, toServer := make(chan []byte, 1024), make(chan []byte, 1024)
	caller := newExchange(nil, func(_ string, frame []byte) { toServer <- frame })
	server := newExchange(serve, func(_ string, frame []byte) {
		if pause.Load() == 0 {
			toCaller <- frame
		}
	})
	t.Cleanup(caller.Close)
	t.Cleanup(server.Close)
	pump := func(frames chan []byte, to *Exchange, pause *atomic.Int64) {
		for {
			select {
			case <-t.Context().Done():
				return
			case frame := <-frames:
				assert.LessOrEqual(t, len(frame), MaxFrameBytes)
				if wait := pause.Load(); wait > 0 {
					time.Sleep(time.Duration(wait))
					pause.Store(0)
				}
				assert.NoError(t, to.Receive(frame))
			}
		}
	}
	go pump(toCaller, caller, new(atomic.Int64))
	go pump(toServer, server, pause)
	return func(ctx context.Context, command messages.Command) (messages.Reply, error) {
		return caller.Do(ctx, "server", &command, NoEvents, nil)
	}
}

func TestCommandAndOutcomeArriveUnchanged(t *testing.T) {
	sent := messages.Command{
		Op: messages.OpSend, Session: messages.SessionID{Tenant: "acme", ID: "s"}, IdleSince: time.UnixMicro(1234567).UTC(),
		Message: &messages.Message{Parts: []messages.Part{messages.ImagePart("image/png", make([]byte, 5*chunkBytes))}},
		Changes: []messages.Change{{Key: "k", Value: json.RawMessage(`"<é>"`)}},
	}
	answer := messages.Reply{Text: "broken \xff", Calls: []messages.CallReport{}, Error: &messages.Error{Code: messages.CodeBudget, Message: "spent"}}
	failure := fmt.Errorf("%w, %w", &stores.InUseError{Owner: "other"}, context.DeadlineExceeded)
	call := connect(t, func(_ context.Context, got messages.Command) (messages.Reply, error) {
		assert.Equal(t, sent, got)
		return answer, failure
	}, new(atomic.Int64))

	reply, err := call(t.Context(), sent)
	assert.Equal(t, answer, reply)
	require.EqualError(t, err, failure.Error())
	require.ErrorIs(t, err, stores.ErrInUse)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	var inUse *stores.InUseError
	require.ErrorAs(t, err, &inUse)
	assert.Equal(t, "other", inUse.Owner)
}

func TestNodeThatWakesIgnoresTheCommandsThatPiledUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var served, pause atomic.Int64
		call := connect(t, func(context.Context, messages.Command) (messages.Reply, error) {
			served.Add(1)
			return messages.Reply{}, nil
		}, &pause)
		remove := messages.Command{Op: messages.OpDelete}
		_, err := call(t.Context(), remove)
		require.NoError(t, err)

		pause.Store(int64(20 * time.Second))
		for range 2 { // on the old line, and on a new one
			_, err = call(t.Context(), remove)
			require.ErrorIs(t, err, ErrLost)
		}
		time.Sleep(time.Minute)
		assert.EqualValues(t, 1, served.Load())
		_, err = call(t.Context(), remove)
		require.NoError(t, err)
	})
}

func TestLongWaitIsNoSilenceAndEndsWithItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan time.Time, 1)
		call := connect(t, func(ctx context.Context, _ messages.Command) (messages.Reply, error) {
			<-ctx.Done()
			ended <- time.Now()
			return messages.Reply{}, ctx.Err()
		}, new(atomic.Int64))
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := call(ctx, messages.Command{Op: messages.OpWait})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Now(), <-ended)
	})
}

func FuzzReceive(f *testing.F) {
	for kind := range kindDone + 2 {
		f.Add((&frame{Line: 1, Seq: 2, Kind: kind, Call: 1, Body: encode(&request{Command: messages.Command{Op: messages.OpSend}})}).encode())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		x := newExchange(func(_ context.Context, command messages.Command) (messages.Reply, error) {
			assert.False(t, command.Op == messages.OpSend && command.Message == nil)
			return messages.Reply{}, nil
		}, func(_ string, answer []byte) {
			_, err := decodeFrame(answer)
			assert.NoError(t, err)
		})
		defer x.Close()
		require.NoError(t, x.Receive((&frame{Line: 1, Seq: 1, Kind: kindHello}).encode()))
		_ = x.Receive(data)
		_, _ = decodeOutcome(data)
	})
}
