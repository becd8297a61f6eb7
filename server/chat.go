package server

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/internal/schema"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/runtime"
)

type chatCompletion struct {
	chatHeading
	Choices []chatChoice `json:"choices"`
	Usage   chatUsage    `json:"usage"`
}

type chatHeading struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	Model   string `json:"model"`
}

type chatChoice struct {
	Index   int `json:"index"`
	Message struct {
		Role      string `json:"role"`
		Content   string `json:"content"`
		Reasoning string `json:"reasoning_content,omitempty"`
	} `json:"message"`
	FinishReason string `json:"finish_reason" jsonschema:"enum=stop,enum=length"`
}

type chatUsage struct {
	Prompt        int64 `json:"prompt_tokens"`
	Completion    int64 `json:"completion_tokens"`
	Total         int64 `json:"total_tokens"`
	PromptDetails struct {
		Cached int64 `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning int64 `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

// paragraphBreak stands between the texts of a turn's replies, such as a remark
// before tool calls and the answer after them.
const paragraphBreak = "\n\n"

func completeChat(x *exchange, request chatRequest) (chatCompletion, error) {
	if _, err := x.server.model(request.Model); err != nil {
		return chatCompletion{}, err
	}
	if err := request.check(); err != nil {
		return chatCompletion{}, err
	}
	history, latest, err := request.conversation()
	if err != nil {
		return chatCompletion{}, err
	}
	turn := chatTurn{x: x, session: x.tenant().Session(x.text(chatSession)), lasting: x.text(chatSession) != ""}
	if !turn.lasting {
		turn.session = x.tenant().Scratch()
		defer turn.forget()
	}
	if err := turn.session.ImportIfNew(x.r.Context(), history...); err != nil {
		return chatCompletion{}, err
	}
	events := turn.run(&request, latest)
	heading := chatHeading{ID: "chatcmpl-" + rand.Text(), Object: "chat.completion", Created: time.Now().Unix(), Model: request.Model}
	if request.Stream {
		return chatCompletion{}, x.streamChat(heading, events, request.StreamOptions.IncludeUsage)
	}
	return collectChat(heading, events)
}

// chatTurn is a turn on behalf of a client that knows nothing of sessions or approvals.
type chatTurn struct {
	x       *exchange
	session runtime.Session
	lasting bool
}

// forget may leave the session to the runtime, which deletes it at its next start.
func (t chatTurn) forget() {
	err := t.session.Delete(context.WithoutCancel(t.x.r.Context()))
	if err != nil && !errors.Is(err, runtime.ErrClosed) {
		t.x.server.logger.Warn("a chat's scratch session could not be deleted", "error", err)
	}
}

// run yields the turn's events up to one with a reply that is done, or an error.
func (t chatTurn) run(request *chatRequest, latest messages.Message) iter.Seq2[messages.Event, error] {
	ctx := t.x.r.Context()
	options := []runtime.SendOption{runtime.ToAgent(request.Model), runtime.AsUser(request.User)}
	var key string
	if t.lasting {
		key = t.x.text(idempotencyKey)
		options = append(options, runtime.Detached(), runtime.IdempotencyKey(key))
	}
	for _, image := range latest.Images() {
		options = append(options, runtime.WithImage(image.MediaType, image.Data))
	}
	return func(yield func(messages.Event, error) bool) {
		events := t.session.Stream(ctx, latest.Text(), options...)
		for {
			var waiting *messages.Reply
			for event, err := range events {
				if err == nil {
					t.x.unrepeatable = true
				} else if key != "" && errors.Is(err, runtime.ErrClosed) {
					t.x.unrepeatable = false // the turn resumes, and a repeat gets its answer
				}
				if event.Reply != nil && event.Reply.Status != messages.StatusDone {
					waiting = event.Reply // or its error comes next
				} else if !yield(event, err) || err != nil {
					return
				}
			}
			if waiting == nil {
				return
			}
			if err := t.passApprovals(waiting); err != nil {
				yield(messages.Event{}, err)
				return
			}
			events = t.session.StreamTurn(ctx, waiting.Turn, waiting.Cursor)
		}
	}
}

// passApprovals denies what nobody could ever approve, so that the model can say so.
func (t chatTurn) passApprovals(reply *messages.Reply) error {
	if t.lasting {
		return messages.Errorf(codeAwaitingApproval,
			"the message is stored as turn %d, but session %q waits for a person to approve a call; answer it in the console or through /v1/sessions",
			reply.Turn, reply.Session)
	}
	for _, call := range reply.Pending {
		if err := t.session.Deny(t.x.r.Context(), call.ID, "this chat has no way to ask a person for approval"); err != nil {
			return err
		}
	}
	return nil
}

// collectChat reads stored replies only, so a retry of the model leaves no trace.
func collectChat(heading chatHeading, events iter.Seq2[messages.Event, error]) (chatCompletion, error) {
	completion := chatCompletion{chatHeading: heading, Choices: make([]chatChoice, 1)}
	choice := &completion.Choices[0]
	var texts, reasonings []string
	for event, err := range events {
		switch {
		case err != nil:
			return completion, err
		case event.Type == messages.EventModelReplied:
			texts, reasonings = appendText(texts, event.Message.Text()), appendText(reasonings, event.Message.Reasoning())
		case event.Reply != nil:
			choice.FinishReason, completion.Usage = finishReason(event.Reply), usageOf(event.Reply)
		}
	}
	choice.Message.Role = "assistant"
	choice.Message.Content, choice.Message.Reasoning = strings.Join(texts, paragraphBreak), strings.Join(reasonings, paragraphBreak)
	return completion, nil
}

func appendText(texts []string, text string) []string {
	if text == "" {
		return texts
	}
	return append(texts, text)
}

func finishReason(reply *messages.Reply) string {
	if reply.Truncated {
		return "length"
	}
	return "stop"
}

func usageOf(reply *messages.Reply) chatUsage {
	usage := chatUsage{Prompt: reply.Usage.Input, Completion: reply.Usage.Output, Total: reply.Usage.Total}
	usage.PromptDetails.Cached, usage.CompletionDetails.Reasoning = reply.Usage.Cached, reply.Usage.Reasoning
	return usage
}

type model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

type modelList struct {
	Object string  `json:"object"`
	Data   []model `json:"data"`
}

func (s *Server) models() (models []model) {
	for _, agent := range s.rt.Agents() {
		models = append(models, model{ID: agent.Name, Object: "model", Created: s.started.Unix(), OwnedBy: "agent-runtime"})
	}
	return models
}

func (s *Server) model(name string) (model, error) {
	var names []string
	for _, model := range s.models() {
		if model.ID == name {
			return model, nil
		}
		names = append(names, model.ID)
	}
	return model{}, messages.Errorf(codeUnknownModel, "the model is %q; want the name of an agent: %s", schema.Excerpt(name), strings.Join(names, ", "))
}

func listModels(x *exchange, _ none) (modelList, error) {
	return modelList{Object: "list", Data: x.server.models()}, nil
}

func showModel(x *exchange, _ none) (model, error) { return x.server.model(x.text(modelName)) }
