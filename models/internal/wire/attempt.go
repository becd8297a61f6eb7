package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/agentruntime/agent-runtime/models"
)

// attempt is one HTTP request and the reading of its stream.
type attempt struct {
	client   *Client
	dialect  *Dialect
	body     Body
	reply    Reply
	watchdog watchdog
	sent     bool
	refusal  *models.Error // kept, since an SDK reports an ended context instead
}

func newAttempt(c *Client, request *models.Request) *attempt {
	a := &attempt{client: c, dialect: c.dialect.Load()}
	a.reply.request, a.reply.endpoint = request, a.dialect.Endpoint
	a.body.pieces = make([][]byte, 0, len(request.Tools)+8)
	a.body.Share(a.dialect.opening)
	c.protocol.Encode(&a.body, request, *a.dialect)
	return a
}

func (a *attempt) run(ctx context.Context) (*models.Response, *models.Error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a.watchdog.start(a.client.config.Silence, cancel)
	defer a.watchdog.stop()

	response, err := a.exchange(ctx)
	if err == nil {
		return response, nil
	}
	if a.refusal != nil {
		err = a.refusal
	} else if errors.Is(context.Cause(ctx), errSilent) {
		err = fmt.Errorf("%w of %v", errSilent, a.client.config.Silence)
	}
	failure := a.describe(err)
	if key := a.client.target.Key; len(key) >= shortestSecret {
		failure.Message = strings.ReplaceAll(failure.Message, key, "[key]")
	}
	failure.Message = shorten(failure.Message)
	return nil, failure
}

// shortestSecret spares placeholder keys, such as "ollama", which are also words.
const shortestSecret = 8

func (a *attempt) exchange(ctx context.Context) (*models.Response, error) {
	response, err := a.client.post(ctx, a)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	a.client.throttle.accepted()
	decoder := a.client.protocol.NewDecoder(&a.reply)
	if err := readStream(response, decoder, &a.watchdog); err != nil {
		return nil, err
	}
	if err := decoder.End(); err != nil {
		return nil, err
	}
	return a.reply.response()
}

// Do implements [Doer]. It keeps from the SDKs what they do badly: they take a
// body only as one slice, read an error body without limit, and lose the
// message of most servers' errors.
func (a *attempt) Do(request *http.Request) (*http.Response, error) {
	a.body.attach(request)
	// The SDKs describe this machine in seven headers, which no server needs.
	maps.DeleteFunc(request.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "X-Stainless-") })
	a.sent = true
	response, err := a.client.send(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	a.watchdog.hurry()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status says enough if this fails
	a.refusal = httpError(response, body)
	return nil, a.refusal
}

// describe turns an error of the SDK, the transport or the decoder into the contract's.
func (a *attempt) describe(err error) *models.Error {
	if failure, ok := errors.AsType[*models.Error](err); ok {
		return failure
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // a URL can hold a secret
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	dns, _ := errors.AsType[*net.DNSError](err)
	lasting := !a.sent || untrusted || dns != nil && dns.IsNotFound || errors.Is(err, http.ErrSchemeMismatch)
	return &models.Error{Message: a.client.target.URL.Host + ": " + err.Error(), Retryable: !lasting, Err: err}
}
