// Support is a support agent for several shops, inside an ordinary net/http
// service. Start reading at agent.go, then api.go; README.md has a conversation
// to try.
//
//	go run ./examples/support -scripted
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/openai"
	"github.com/agentruntime/agent-runtime/stores/sqlite"
)

// grace is how long running turns may take to finish at shutdown. Those that
// need longer go on at the next start.
const grace = 20 * time.Second

func main() {
	useScript := flag.Bool("scripted", false, "use a script in place of a language model; needs no key")
	name := flag.String("model", "gpt-6.2-sol", "the model, at OpenAI or at OPENAI_BASE_URL")
	port := flag.Int("port", 8080, "the port on 127.0.0.1")
	file := flag.String("db", "support.db", "the SQLite file for conversations")
	flag.Parse()

	var model models.Model
	if *useScript {
		log.Print("the model is a script, not a language model")
		model = scriptedModel()
	} else {
		hosted := openai.New(*name)
		if err := hosted.Err(); err != nil {
			log.Fatalf("%v; or run with -scripted", err)
		}
		model = hosted
	}
	// Loopback only, since the tokens in api.go are no secret.
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("listening on http://%s", listener.Addr())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := serve(ctx, listener, *file, model, demoShops()); err != nil {
		log.Fatal(err)
	}
}

// serve runs until ctx ends, and then closes from the outside in: server, runtime, store.
func serve(ctx context.Context, listener net.Listener, file string, model models.Model, all shops) error {
	store, err := sqlite.Open(ctx, file)
	if err != nil {
		return err
	}
	rt, err := newRuntime(model, store, all)
	if err != nil {
		return errors.Join(err, store.Close())
	}
	server := &http.Server{Handler: newAPI(rt), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	return errors.Join(err, server.Shutdown(ctx), rt.Close(ctx), store.Close())
}
