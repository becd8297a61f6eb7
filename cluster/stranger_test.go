//go:build unix

package cluster

import (
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

// pester sends the test's own node what no other node would, and checks that each is refused.
func pester(t *testing.T, address string) {
	raw, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer raw.Close()
	_, err = raw.Write([]byte("GET / HTTP/1.1\r\n\r\n"))
	require.NoError(t, err)
	_, _ = io.Copy(io.Discard, raw) // until the node hangs up

	connect := func(with credentials.TransportCredentials) remote.RemotingClient {
		conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(with), grpc.WithNoProxy())
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		return remote.NewRemotingClient(conn)
	}
	trusted, err := Config{Secret: testSecret}.mutualTLS()
	require.NoError(t, err)
	other, err := Config{Secret: strings.ToUpper(testSecret)}.mutualTLS()
	require.NoError(t, err)
	presenting := func(certificates []tls.Certificate) credentials.TransportCredentials {
		config := trusted.Clone()
		config.Certificates = certificates
		return credentials.NewTLS(config)
	}
	for name, with := range map[string]credentials.TransportCredentials{
		"plain text": insecure.NewCredentials(), "no certificate": presenting(nil), "another secret": presenting(other.Certificates),
	} {
		_, err := connect(with).ListProcesses(t.Context(), &remote.ListProcessesRequest{})
		assert.Equal(t, codes.Unavailable, status.Code(err), name)
	}

	insider := connect(credentials.NewTLS(trusted))
	_, err = insider.ListProcesses(t.Context(), &remote.ListProcessesRequest{})
	assert.Equal(t, codes.Unimplemented, status.Code(err))
	deliver := func(typeName, target string, envelope *remote.MessageEnvelope) error {
		stream, err := insider.Receive(t.Context())
		require.NoError(t, err)
		require.NoError(t, stream.Send(&remote.RemoteMessage{MessageType: &remote.RemoteMessage_MessageBatch{MessageBatch: &remote.MessageBatch{
			TypeNames: []string{typeName}, Targets: []*actor.PID{actor.NewPID(address, target)}, Envelopes: []*remote.MessageEnvelope{envelope},
		}}}))
		require.NoError(t, stream.CloseSend())
		_, err = stream.Recv()
		return err
	}
	for name, err := range map[string]error{
		"an unknown type":       deliver("no.Such", gatewayName, &remote.MessageEnvelope{}),
		"a system message":      deliver("actor.Stop", gatewayName, &remote.MessageEnvelope{}),
		"another actor":         deliver(envelopeType, "activator", &remote.MessageEnvelope{}),
		"an index out of range": deliver(envelopeType, gatewayName, &remote.MessageEnvelope{Target: 7}),
	} {
		assert.Equal(t, codes.InvalidArgument, status.Code(err), name)
	}
	assert.ErrorIs(t, deliver(envelopeType, gatewayName, &remote.MessageEnvelope{}), io.EOF, "an unreadable frame is dropped")
}
