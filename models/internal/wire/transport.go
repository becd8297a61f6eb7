package wire

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	idleConnections = 4096
	writeBuffer     = 8 << 10
	readBuffer      = 8 << 10
)

// pooled serves every model that is not given a client. Go's default keeps two
// idle connections for each host, so under load most requests would dial.
var pooled = &http.Client{Transport: &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         dial,
	ForceAttemptHTTP2:   true,
	TLSHandshakeTimeout: 30 * time.Second,
	MaxIdleConns:        4 * idleConnections,
	MaxIdleConnsPerHost: idleConnections,
	IdleConnTimeout:     90 * time.Second,
	WriteBufferSize:     writeBuffer,
	ReadBufferSize:      readBuffer,
	DisableCompression:  true,
	// Without pings, a dead HTTP/2 connection would take every new request with it.
	HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
}}

// withoutRedirects returns a copy of client, or of the pooled one for nil, that
// follows no redirect: one could take a key or a conversation to another server.
func withoutRedirects(client *http.Client) *http.Client {
	if client == nil {
		client = pooled
	}
	client = new(*client)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return client
}

func (c *Client) send(request *http.Request) (*http.Response, error) {
	if c.config.HTTPClient == nil && request.URL.User == nil {
		return pooled.Transport.RoundTrip(request) // the client would only copy the headers again
	}
	return c.http.Do(request)
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 30 * time.Second}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return gatheringConn{conn}, nil
}

// gatheringConn sends a [Body] over plain HTTP in one vectored write. Left
// alone, net/http would copy it through a new 32 KiB buffer, a write at a time.
type gatheringConn struct{ net.Conn }

func (c gatheringConn) ReadFrom(source io.Reader) (int64, error) {
	if limited, ok := source.(*io.LimitedReader); ok {
		if body, ok := limited.R.(*bodyReader); ok && size(body.Buffers) == limited.N {
			n, err := body.WriteTo(c.Conn)
			limited.N -= n
			return n, err
		}
	}
	return io.Copy(c.Conn, source)
}
