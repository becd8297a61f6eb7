package bench_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/agentruntime/agent-runtime/bench/workload"
	"github.com/agentruntime/agent-runtime/server"
)

// The HTTP benchmarks' clients run in a second copy of the test program, so
// that their CPU and memory are not counted.

const (
	httpLoadVariable = "AGENT_RUNTIME_BENCH_HTTP_LOAD"
	httpToken        = "bench"
)

func init() {
	if os.Getenv(httpLoadVariable) != "" {
		if err := takeHTTPJobs(json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)); !errors.Is(err, io.EOF) {
			log.Fatal(err)
		}
		os.Exit(0)
	}
}

// httpJob asks for a number of turns, or for streams to be followed. Sessions
// are numbered from 0. Following is answered twice: when the streams are open,
// and with the delays once their turns have ended.
type httpJob struct {
	Turns   int
	Body    string
	Streams int
}

type httpDelays struct{ Median, P99 time.Duration }

type httpTarget struct {
	URL         string
	Certificate []byte
}

// httpLoad is a server in this process together with its clients in the other.
type httpLoad struct {
	jobs    *json.Encoder
	results *json.Decoder
}

func startHTTPLoad(b *testing.B, handler http.Handler, http2 bool) httpLoad {
	host := httptest.NewUnstartedServer(nil)
	host.Config = server.HTTPServer(handler)
	var target httpTarget
	if host.EnableHTTP2 = http2; http2 {
		host.StartTLS()
		target.Certificate = host.Certificate().Raw
	} else {
		host.Start()
	}
	b.Cleanup(host.Close)
	target.URL = host.URL

	self, err := os.Executable()
	require.NoError(b, err)
	clients := exec.CommandContext(b.Context(), self)
	clients.Env, clients.Stderr = append(os.Environ(), httpLoadVariable+"=1"), os.Stderr
	input, err := clients.StdinPipe()
	require.NoError(b, err)
	output, err := clients.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, clients.Start())
	b.Cleanup(func() { _ = clients.Wait() })
	load := httpLoad{json.NewEncoder(input), json.NewDecoder(output)}
	require.NoError(b, load.jobs.Encode(target))
	return load
}

func (l httpLoad) run(job httpJob) error {
	if err := l.jobs.Encode(job); err != nil {
		return err
	}
	return l.results.Decode(new(httpDelays))
}

func takeHTTPJobs(jobs *json.Decoder, results *json.Encoder) error {
	var target httpTarget
	if err := jobs.Decode(&target); err != nil {
		return err
	}
	roots := x509.NewCertPool()
	if certificate, err := x509.ParseCertificate(target.Certificate); err == nil {
		roots.AddCert(certificate)
	}
	client := httpClients{target.URL, &http.Client{Transport: &http.Transport{
		MaxIdleConnsPerHost: workload.Sessions, ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: roots},
	}}}
	for {
		var job httpJob
		var delays httpDelays
		err := jobs.Decode(&job)
		if err == nil && job.Streams > 0 {
			delays, err = client.follow(job.Streams, func() error { return results.Encode(delays) })
		} else if err == nil {
			err = client.send(job.Turns, job.Body)
		}
		if err == nil {
			err = results.Encode(delays)
		}
		if err != nil {
			return err
		}
	}
}

type httpClients struct {
	url string
	*http.Client
}

func (c httpClients) open(method string, session int, route, body string) (io.ReadCloser, error) {
	request, err := http.NewRequest(method, fmt.Sprintf("%s/v1/sessions/%d/%s", c.url, session, route), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + httpToken}, "Accept": {"text/event-stream"}}
	response, err := c.Do(request)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (c httpClients) send(turns int, body string) error {
	var group errgroup.Group
	group.SetLimit(workload.Sessions)
	for i := range turns {
		group.Go(func() error {
			events, err := c.open(http.MethodPost, i, "messages", body)
			if err != nil {
				return err
			}
			defer events.Close()
			all, err := io.ReadAll(events)
			if err == nil && !bytes.Contains(all, []byte(`"status":"done"`)) {
				err = fmt.Errorf("the turn did not finish: %.200s", all)
			}
			return err
		})
	}
	return group.Wait()
}

func (c httpClients) follow(streams int, opened func() error) (httpDelays, error) {
	var readers errgroup.Group
	var mu sync.Mutex
	var delays []time.Duration
	for i := range streams {
		events, err := c.open(http.MethodGet, i, "events", "")
		if err != nil {
			return httpDelays{}, err
		}
		readers.Go(func() error {
			seen, err := readDelays(events)
			mu.Lock()
			defer mu.Unlock()
			delays = append(delays, seen...)
			return err
		})
	}
	if err := opened(); err != nil {
		return httpDelays{}, err
	}
	if err := readers.Wait(); err != nil {
		return httpDelays{}, err
	}
	slices.Sort(delays)
	return httpDelays{Median: delays[len(delays)/2], P99: delays[len(delays)*99/100]}, nil
}

// readDelays reads one turn, whose deltas hold the time at which they were made.
func readDelays(events io.Reader) (delays []time.Duration, err error) {
	for lines := bufio.NewScanner(events); lines.Scan(); {
		if lines.Text() == "event: turn_ended" {
			return delays, nil
		}
		if rest, isDelta := strings.CutPrefix(lines.Text(), `data: {"type":"text_delta","turn":1,"text":"`); isDelta {
			made, err := strconv.ParseInt(strings.TrimSuffix(rest, `"}`), 10, 64)
			if err != nil {
				return nil, err
			}
			delays = append(delays, time.Since(time.Unix(0, made)))
		}
	}
	return nil, io.ErrUnexpectedEOF
}
