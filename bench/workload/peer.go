package workload

import (
	"io"
	"net/http"
)

// PooledClient lets the peers reuse every connection. By default they would keep
// two, and lose even those by closing a stream before its end.
var PooledClient = &http.Client{Transport: drainingTransport{&http.Transport{MaxIdleConnsPerHost: 4 * Sessions}}}

type drainingTransport struct{ *http.Transport }

func (t drainingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	if err == nil {
		response.Body = drainingBody{response.Body}
	}
	return response, err
}

type drainingBody struct{ io.ReadCloser }

func (b drainingBody) Close() error {
	_, _ = io.Copy(io.Discard, b.ReadCloser)
	return b.ReadCloser.Close()
}

// Alternate turns a history, and then the question, into a peer's messages.
func Alternate[M any](history []string, user, assistant func(string) M) []M {
	list := make([]M, 0, len(history)+1)
	for i, text := range history {
		list = append(list, []func(string) M{user, assistant}[i%2](text))
	}
	return append(list, user(Question))
}
