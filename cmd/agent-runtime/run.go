package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/terminal"
	"github.com/agentruntime/agent-runtime/runtime"
)

// maxInputBytes bounds what is read from stdin or a file. The runtime's limits are usually lower.
const maxInputBytes = 64 << 20

// sending has the flags that run and chat share.
type sending struct{ session, agent, user string }

func (s *sending) addFlags(a *app, flags *pflag.FlagSet) {
	a.modelFlag(flags)
	a.tenantFlag(flags)
	flags.StringVar(&s.session, "session", "", "continue or start the session with this `id` (default: a new one)")
	flags.StringVar(&s.agent, "agent", "", "give the session to the agent with this `name`")
	flags.StringVar(&s.user, "user", "", "`id` of the person behind the message")
}

func (s *sending) sessionID() string { return cmp.Or(s.session, strings.ToLower(rand.Text()[:10])) }

func (s *sending) options() []runtime.SendOption {
	return []runtime.SendOption{runtime.ToAgent(s.agent), runtime.AsUser(s.user)}
}

func (a *app) runCommand() *cobra.Command {
	var send sending
	var images []string
	cmd := &cobra.Command{
		Use:   "run PROMPT",
		Short: "Send one message and print the answer",
		Long: `Send one message and print the answer. Tool calls show on stderr as they run.
With - or no PROMPT, the message is read from stdin. Ctrl-C cancels the turn.

Set OPENAI_API_KEY, or OPENAI_BASE_URL for a local server, or name a model in a
config file. A call that needs approval waits for 'sessions approve'.`,
		Example: `  agent-runtime run "What is 1234 * 5678? Put the answer on my to-do list."
  agent-runtime run --session shopping "What is on my list?"
  git diff | agent-runtime run --json -
  OPENAI_BASE_URL=http://localhost:11434/v1 agent-runtime run --model qwen3 Hello`,
		RunE: func(cmd *cobra.Command, args []string) error {
			prompt, err := a.prompt(args) // before signals are caught, so that Ctrl-C ends the wait for input
			if err != nil {
				return err
			}
			return action(func(ctx context.Context, _ []string) error { return a.run(ctx, send, prompt, images) })(cmd, args)
		},
	}
	send.addFlags(a, cmd.Flags())
	cmd.Flags().StringArrayVar(&images, "image", nil, "attach this PNG, JPEG, GIF or WebP `file`; may be repeated")
	_ = cmd.MarkFlagFilename("image")
	return cmd
}

func (a *app) run(ctx context.Context, send sending, prompt string, images []string) error {
	options := send.options()
	for _, path := range images {
		image, err := readFile(path)
		if err != nil {
			return fmt.Errorf("--image: %w", err)
		}
		options = append(options, runtime.WithImage(http.DetectContentType(image), image))
	}
	return a.withSession(ctx, forTurns, send.sessionID(), func(c conversation) error {
		reply, err := c.send(ctx, prompt, options...)
		if send.session == "" && reply.Status != "" && !a.json {
			a.note("(session %s)", reply.Session)
		}
		c.leavePending(reply)
		return err
	})
}

func (a *app) prompt(args []string) (prompt string, err error) {
	if prompt = strings.Join(args, " "); prompt == "-" || len(args) == 0 && !terminal.Is(a.in) {
		prompt, err = a.readStdin()
	}
	if err == nil && strings.TrimSpace(prompt) == "" {
		err = usage("the prompt is missing; give it as an argument or on stdin")
	}
	return prompt, err
}

// stdin is standard input as UTF-8, also if it has a byte order mark.
func (a *app) stdin() io.Reader { return transform.NewReader(a.in, unicode.BOMOverride(transform.Nop)) }

func (a *app) readStdin() (string, error) {
	data, err := readBounded(a.stdin())
	return string(data), err
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readBounded(file)
}

func readBounded(in io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(in, maxInputBytes+1))
	if len(data) > maxInputBytes {
		return nil, fmt.Errorf("the input is over the limit of %d MiB", maxInputBytes>>20)
	}
	return data, err
}
