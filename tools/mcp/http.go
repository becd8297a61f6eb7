package mcp

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentruntime/agent-runtime/tools"
)

// maxMessageBytes leaves room for the most images that a result may hold, in base64.
const maxMessageBytes = 32 << 20

var errOtherOrigin = errors.New("the server redirects to another origin, where credentials must not go; use that URL if you trust it")

// openHTTP gives each connection its own sockets, so that tenants share none.
func (l *link) openHTTP(c *connection) (wire sdk.Connection, release func(), err error) {
	origin, err := url.Parse(l.remote.URL)
	if err != nil {
		return nil, nil, err
	}
	sockets := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true,
		MaxIdleConnsPerHost: 64, IdleConnTimeout: 90 * time.Second, TLSHandshakeTimeout: 10 * time.Second,
	}
	client := &http.Client{
		Transport: &courier{conn: c, header: l.header, next: sockets},
		CheckRedirect: func(request *http.Request, via []*http.Request) error {
			switch {
			case request.URL.Scheme != origin.Scheme || !strings.EqualFold(request.URL.Host, origin.Host):
				return errOtherOrigin
			case len(via) > 5 || request.Method != via[0].Method:
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
	transport := &sdk.StreamableClientTransport{Endpoint: l.remote.URL, HTTPClient: client, MaxRetries: 3, MaxEventSize: maxMessageBytes}
	wire, err = transport.Connect(c.ctx)
	return wire, sockets.CloseIdleConnections, err
}

// courier adds a link's headers to each request, and notes what became of it.
type courier struct {
	conn   *connection
	header http.Header
	next   http.RoundTripper
}

func (c *courier) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, seen := request.Context(), new(delivery)
	if request.Method == http.MethodPost { // a GET may resume a call, but never starts one
		seen = deliveryIn(ctx)
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { seen.sent.Store(true) }})
	}
	request = request.WithContext(ctx)
	request.Header = maps.Clone(request.Header)
	maps.Copy(request.Header, c.header)
	if request.Method == http.MethodPost && ctx.Value(deliveryKey{}) == nil { // so neither a call nor large
		if err := rewrite(request); err != nil {
			return nil, err
		}
	}
	response, err := c.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	seen.status.Store(int32(response.StatusCode))
	switch response.StatusCode {
	case http.StatusTooManyRequests:
		seen.retryAfter.Store(int64(tools.RetryAfter(response.Header)))
		seen.sent.Store(false)
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		seen.sent.Store(false)
	}
	if request.Method == http.MethodPost && request.Header.Get("Mcp-Session-Id") != "" && sessionMissing(response) {
		seen.sent.Store(false)
		c.conn.end(sdk.ErrSessionMissing)
	}
	if response.StatusCode != http.StatusOK || !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		response.Body = http.MaxBytesReader(nil, response.Body, maxMessageBytes)
	}
	return response, nil
}

// sessionMissing also knows the many servers that say 400 where the protocol says 404.
func sessionMissing(response *http.Response) bool {
	if response.StatusCode != http.StatusBadRequest {
		return response.StatusCode == http.StatusNotFound
	}
	const maxComplaintBytes = 64 << 10
	complaint, _ := io.ReadAll(io.LimitReader(response.Body, maxComplaintBytes))
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(complaint))
	return sessionComplaint.Match(complaint)
}

var sessionComplaint = regexp.MustCompile(`(?i)no valid session|invalid (or missing )?session|server not initialized`)

// rewrite applies onTheWire to a request's message.
func rewrite(request *http.Request) error {
	defer request.Body.Close()
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return err
	}
	message, err := jsonrpc.DecodeMessage(body)
	if err != nil {
		return err
	}
	if body, err = jsonrpc.EncodeMessage(onTheWire(message)); err != nil {
		return err
	}
	if request.Header.Get("Mcp-Method") == listVerbatim {
		request.Header.Set("Mcp-Method", "tools/list")
	}
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request.ContentLength = int64(len(body))
	request.Body, err = request.GetBody()
	return err
}
