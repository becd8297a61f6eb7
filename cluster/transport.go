package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	protocluster "github.com/asynkron/protoactor-go/cluster"
	"github.com/asynkron/protoactor-go/remote"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/agentruntime/agent-runtime/cluster/internal/relay"
)

const (
	// gatewayName is the one actor that other nodes can reach, and envelopeType the
	// one message that they can send it. It holds a frame of package relay.
	gatewayName  = "gateway"
	envelopeType = "google.protobuf.BytesValue"

	batchFrames = 256
	// queueFrames is a peer's queue at first. The default takes 16 MB.
	queueFrames    = 1024
	connectTimeout = 3 * time.Second
	// redialPause is how long Proto.Actor sleeps after it has failed to connect.
	// It drops all that is sent to the address meanwhile.
	redialPause = 2 * time.Second
)

// transport is this node's member of the Proto.Actor cluster.
type transport struct {
	*protocluster.Cluster
	logger   *slog.Logger
	exchange *relay.Exchange
	// joined is closed once the node can serve, or never will.
	joined   chan struct{}
	complain rate.Sometimes

	ctx         context.Context // of the outgoing streams
	stop        context.CancelFunc
	connected   sync.Map // the addresses that have a writer
	lastRefusal atomic.Pointer[time.Time]
}

// listen starts the parts of a cluster member that are in use. StartMember would
// add gossip, which shuts out for good a node that was paused, and leaves
// goroutines behind.
func (n *Node) listen() (t *transport, err error) {
	t = &transport{logger: n.local.Logger, joined: make(chan struct{}), complain: rate.Sometimes{Interval: 10 * time.Second}}
	t.ctx, t.stop = context.WithCancel(context.Background())
	system := actor.NewActorSystem(
		// Proto.Actor's log lines hold whole messages, and so conversations.
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }),
		actor.WithDeadLetterThrottleInterval(time.Nanosecond),
	)
	settings := t.settings(n.addresses, n.tls)
	t.Cluster = protocluster.New(system, protocluster.Configure("agent-runtime", n.members, n.placement, settings))
	t.Remote, t.IdentityLookup = remote.NewRemote(system, settings), n.placement
	// Before anyone can send to it, since a named spawn races with its first message.
	if _, err := system.Root.SpawnNamed(actor.PropsFromFunc(t.receive), gatewayName); err != nil {
		return nil, err
	}
	system.EventStream.Subscribe(func(event any) {
		if ended, ok := event.(*remote.EndpointTerminatedEvent); ok {
			t.connected.Delete(ended.Address)
			t.exchange.Disconnected(ended.Address)
		}
	})
	defer func() {
		if problem := recover(); problem != nil { // as Start does when the port is taken
			t, err = nil, fmt.Errorf("%v", problem)
		}
	}()
	t.Remote.Start()
	t.exchange = relay.New(relay.Config{
		Address: system.Address(), Local: n.local, Send: t.send, Reconnect: t.hangUp,
		Silence: n.timing.silence, Rest: redialPause + redialPause/8,
	})
	return t, nil
}

func (t *transport) settings(at addresses, config *tls.Config) *remote.Config {
	const ping = 10 * time.Second // the least that gRPC allows
	secure := credentials.NewTLS(config)
	settings := remote.Configure(at.host, at.port,
		remote.WithAdvertisedHost(at.advertise),
		remote.WithEndpointWriterBatchSize(batchFrames),
		remote.WithEndpointWriterQueueSize(queueFrames),
		remote.WithServerOptions(
			grpc.Creds(secure), grpc.ConnectionTimeout(connectTimeout), grpc.MaxRecvMsgSize(batchFrames*relay.MaxFrameBytes),
			grpc.KeepaliveParams(keepalive.ServerParameters{Time: ping, Timeout: ping}),
			grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: ping / 2}),
			grpc.UnaryInterceptor(refuseUnary), grpc.StreamInterceptor(guardStream),
		),
		remote.WithDialOptions(
			grpc.WithTransportCredentials(secure), grpc.WithNoProxy(), grpc.WithStreamInterceptor(t.openStream),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: connectTimeout}),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: ping, Timeout: ping}),
		),
	)
	settings.MaxRetryCount = 1 // further tries would each leak a connection
	return settings
}

// close avoids Proto.Actor's graceful shutdown, which can send on a closed channel.
func (t *transport) close(ctx context.Context) {
	t.exchange.Close()
	t.Remote.Shutdown(false)
	t.stop()
	for address := range t.connected.Range {
		t.hangUp(address.(string))
	}
	if refused := t.lastRefusal.Load(); refused != nil {
		sleep(ctx, redialPause-time.Since(*refused)) // so that no goroutine outlives Close
	}
}

func (t *transport) send(address string, frame []byte) {
	t.ActorSystem.Root.Send(actor.NewPID(address, gatewayName), wrapperspb.Bytes(frame))
}

// receive is the gateway actor.
func (t *transport) receive(ctx actor.Context) {
	if envelope, ok := ctx.Message().(*wrapperspb.BytesValue); ok {
		<-t.joined
		if err := t.exchange.Receive(envelope.Value); err != nil {
			t.warn("a message from another node was dropped; do they run the same release?", "error", err)
		}
	}
}

// hangUp closes the connection to an address. The next frame opens another.
func (t *transport) hangUp(address string) {
	t.ActorSystem.EventStream.Publish(&remote.EndpointTerminatedEvent{Address: address})
}

func (t *transport) warn(message string, args ...any) {
	t.complain.Do(func() { t.logger.Warn(message, args...) })
}

// openStream reports a failure to connect at once, and not after redialPause.
func (t *transport) openStream(_ context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string,
	open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	t.connected.Store(conn.Target(), nil)
	stream, err := open(t.ctx, desc, conn, method, options...)
	if err != nil {
		t.lastRefusal.Store(new(time.Now()))
		t.exchange.Disconnected(conn.Target())
		if t.ctx.Err() == nil {
			t.warn("another node cannot be reached", "address", conn.Target(), "error", err)
		}
		return nil, err
	}
	return outgoingStream{stream}, nil
}

type outgoingStream struct{ grpc.ClientStream }

// RecvMsg makes a connection that this node closed look like a clean end.
// Proto.Actor would take it for a failure, and close its successor too.
func (s outgoingStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if status.Code(err) == codes.Canceled {
		return io.EOF
	}
	return err
}

// refuseUnary keeps callers from Proto.Actor's unary methods, which all panic.
func refuseUnary(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) {
	return nil, status.Error(codes.Unimplemented, "a node takes no unary calls")
}

// guardStream ends a stream that would otherwise end the process: Proto.Actor
// panics on a batch whose indexes are out of range.
func guardStream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
	defer func() {
		if recover() != nil {
			err = status.Error(codes.InvalidArgument, "the batch is malformed")
		}
	}()
	return handle(server, incomingStream{stream})
}

type incomingStream struct{ grpc.ServerStream }

// RecvMsg refuses all but envelopes for the gateway. Proto.Actor would panic on
// an unknown type, and obey a system message that stops an actor.
func (s incomingStream) RecvMsg(message any) error {
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	batch := message.(*remote.RemoteMessage).GetMessageBatch()
	if batch != nil && (len(batch.TypeNames) != 1 || batch.TypeNames[0] != envelopeType || len(batch.Senders) > 0 ||
		len(batch.Targets) != 1 || batch.Targets[0].GetId() != gatewayName) {
		return status.Error(codes.InvalidArgument, "a node takes only envelopes for its gateway")
	}
	return nil
}
