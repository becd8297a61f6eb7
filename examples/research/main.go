// Research is an agent that searches the web and then calculates.
//
// Without flags it needs no key and no network: the model is a script, and the
// search server is a stand-in with two made-up pages. To use real ones:
//
//	go run ./examples/research -model gpt-6.2-sol -searxng http://localhost:8888 "How many times higher is Everest than Ben Nevis?"
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"unicode"

	"github.com/agentruntime/agent-runtime/models/openai"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools/calculator"
	"github.com/agentruntime/agent-runtime/tools/websearch"
)

type settings struct{ model, baseURL, searxng, question string }

func main() {
	var s settings
	flag.StringVar(&s.model, "model", "", "a real model's name; its key is read from OPENAI_API_KEY")
	flag.StringVar(&s.baseURL, "base-url", "", "the model's endpoint, if not OpenAI")
	flag.StringVar(&s.searxng, "searxng", "", "the address of a real SearXNG server")
	flag.Parse()
	s.question = strings.Join(flag.Args(), " ")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := research(ctx, s, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func research(ctx context.Context, s settings, out io.Writer) error {
	agent := runtime.Agent{Instructions: "Look facts up with web_search, do all arithmetic with calculator, and name your sources."}
	switch {
	case s.model != "" && s.baseURL != "":
		agent.Model = openai.New(s.model, openai.WithBaseURL(s.baseURL))
	case s.model != "":
		agent.Model = openai.New(s.model)
	case s.question != "" || s.searxng != "" || s.baseURL != "":
		return errors.New("the scripted model knows only its own question and pages; name a real one with -model")
	default:
		fmt.Fprintln(out, "Model: a script, not a language model (see -model).")
		agent.Model = scriptedResearcher()
	}
	if s.searxng == "" {
		fmt.Fprintln(out, "Search: a local stand-in with made-up pages (see -searxng).")
		server := standInSearch()
		defer server.Close()
		s.searxng = server.URL
	}

	search, err := websearch.New(websearch.Config{Provider: websearch.SearXNG, URL: s.searxng})
	if err != nil {
		return err
	}
	rt, err := runtime.New(agent, runtime.WithTools(search, calculator.New()))
	if err != nil {
		return err
	}
	defer rt.Close(ctx)

	question := cmp.Or(s.question, standInQuestion)
	fmt.Fprintf(out, "\n> %s\n", question)
	reply, err := rt.Session("research").Send(ctx, question)
	if err != nil {
		return err
	}
	for _, call := range reply.Calls {
		fmt.Fprintf(out, "  %s %s\n", call.Name, plain(string(call.Arguments)))
	}
	fmt.Fprintln(out, plain(reply.Text))
	return nil
}

// plain drops control characters, with which a web page could steer the terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && unicode.IsControl(r) {
			return -1
		}
		return r
	}, text)
}
