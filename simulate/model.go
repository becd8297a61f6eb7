package simulate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/simulate/internal/sample"
)

// ModelConfig describes a [Model]. Its fields are as in [Config].
type ModelConfig struct {
	Latency   time.Duration
	Faults    float64
	Seed      uint64
	Arguments map[string][]json.RawMessage
}

// Model is a simulated language model. It calls the tools on offer for up to four
// steps, with arguments that fit their schemas, and then streams some text. A reply
// depends only on the seed, the tools, the last user message and the steps since.
type Model struct {
	config  ModelConfig
	samples sample.Cache
	caused  func(Fault)
}

// NewModel returns a model that any number of sessions may share.
func NewModel(config ModelConfig) (*Model, error) {
	if err := errors.Join(within("latency", config.Latency, maxLatency), within("faults", config.Faults, 1)); err != nil {
		return nil, err
	}
	config.Arguments = maps.Clone(config.Arguments)
	for tool, choices := range config.Arguments {
		for _, arguments := range choices {
			var object map[string]json.RawMessage
			if json.Unmarshal(arguments, &object) != nil || object == nil {
				return nil, fmt.Errorf("arguments for %q: want a JSON object, got %.80q", tool, arguments)
			}
		}
	}
	return &Model{config: config, caused: func(Fault) {}}, nil
}

// Name implements [models.Named].
func (*Model) Name() (provider, model string) { return "simulate", "simulated" }

// Generate implements [models.Model]. As a provider's client would, it gets past
// a rate limit or a cut stream by trying again.
func (m *Model) Generate(ctx context.Context, request *models.Request) (*models.Response, error) {
	reply := m.plan(request)
	m.caused(reply.fault)
	emit := func(text string) { request.Emit(models.DeltaText, text) }
	var err error
	switch reply.fault {
	case FaultModelError:
		return nil, errRefused
	case FaultRateLimit:
		err = sleep(ctx, reply.took)
	case FaultCutStream:
		err = stream(ctx, reply.half(), reply.took/2, emit)
		request.Emit(models.DeltaReset, "")
	}
	if err == nil {
		err = stream(ctx, reply.text, reply.took, emit)
	}
	if err != nil {
		return nil, err
	}
	return reply.response(), nil
}

var errRefused = &models.Error{Status: http.StatusBadRequest, Code: "simulated", Message: "a simulated refusal"}

const maxSteps = 4

// plannedReply is what the model will say, and how.
type plannedReply struct {
	key   uint64
	fault Fault
	took  time.Duration
	text  string
	calls []messages.Call
	input int // bytes of the request
}

func (m *Model) plan(request *models.Request) *plannedReply {
	key, step := stepOf(request.Messages)
	d := newDice(m.config.Seed, key)
	reply := &plannedReply{key: key, fault: d.fault(m.config.Faults, modelFaults), took: d.around(m.config.Latency), input: sizeOf(request)}
	wantsTools := d.Float64() < 0.25 || step == 0 && d.Float64() < 0.8
	spoilsCall := reply.fault == FaultBadArguments || reply.fault == FaultUnknownTool
	if len(request.Tools) == 0 || step >= maxSteps || !wantsTools && !spoilsCall {
		reply.text = pick(d, answers)
		if spoilsCall {
			reply.fault = ""
		}
		return reply
	}
	reply.calls = make([]messages.Call, pick(d, []int{1, 1, 1, 2, 2, 3, 3, 5}))
	for i := range reply.calls {
		tool := pick(d, request.Tools)
		choices := m.config.Arguments[tool.Name]
		if len(choices) == 0 {
			choices = m.samples.Of(tool.Name, tool.Schema)
		}
		reply.calls[i] = messages.Call{Name: tool.Name, Arguments: pick(d, choices)}
	}
	switch spoilt := &reply.calls[d.IntN(len(reply.calls))]; reply.fault {
	case FaultBadArguments:
		spoilt.Arguments = json.RawMessage(pick(d, badArguments))
	case FaultUnknownTool:
		spoilt.Name += "_v2"
	}
	return reply
}

// stepOf counts the replies since the last user message, and makes a key of both.
func stepOf(history []*messages.Message) (key uint64, step int) {
	for _, message := range slices.Backward(history) {
		switch message.Role {
		case messages.RoleUser:
			text := message.Text()
			if isSummary(text) {
				step += maxSteps
			}
			return mix(uint64(step), text), step
		case messages.RoleAssistant:
			step++
		}
	}
	return uint64(step), step
}

// isSummary goes by the model's own words. A summary hides how many steps a turn
// has had, so the model answers after one, or it might never stop.
func isSummary(text string) bool {
	const opening = 18
	return slices.ContainsFunc(answers, func(answer string) bool { return strings.Contains(text, answer[:opening]) })
}

func sizeOf(request *models.Request) int {
	size := len(request.Instructions)
	for _, tool := range request.Tools {
		size += len(tool.Description) + len(tool.Schema)
	}
	for _, message := range request.Messages {
		size += len(message.Text())
	}
	return size
}

func (r *plannedReply) half() string {
	return r.text[:strings.LastIndexByte(r.text[:len(r.text)/2], ' ')+1]
}

func (r *plannedReply) usage() messages.Usage {
	const bytesPerToken = 4
	output := len(r.text)
	for _, call := range r.calls {
		output += len(call.Name) + len(call.Arguments)
	}
	usage := messages.Usage{Input: int64(r.input/bytesPerToken + 1), Output: int64(output/bytesPerToken + 1)}
	usage.Total = usage.Input + usage.Output
	return usage
}

func (r *plannedReply) response() *models.Response {
	response := &models.Response{Message: messages.Message{Role: messages.RoleAssistant, Calls: r.calls}, Usage: r.usage()}
	if r.text != "" {
		response.Message.Parts = []messages.Part{messages.TextPart(r.text)}
	}
	return response
}

// stream waits for half of took, and spreads the words of text over the rest. They
// come in bursts, as from a network, since a timer for each would outweigh the turn.
func stream(ctx context.Context, text string, took time.Duration, emit func(string)) error {
	const maxBursts, shortestPause = 8, 10 * time.Millisecond
	bursts := int(min(took/2/shortestPause, maxBursts))
	if text == "" || bursts == 0 {
		bursts = 1
	}
	pause, sent := took/2/time.Duration(bursts), 0
	timer := time.NewTimer(max(took/2+pause, shortestTimer))
	defer timer.Stop()
	for burst := 1; burst <= bursts; burst++ {
		if burst > 1 {
			timer.Reset(pause)
		}
		select {
		case <-timer.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		for sent < len(text)*burst/bursts {
			word := text[sent:]
			if space := strings.IndexByte(word, ' '); space >= 0 {
				word = word[:space+1]
			}
			emit(word)
			sent += len(word)
		}
	}
	return nil
}

var badArguments = []string{`{"cut off": "in the midd`, `["not", "an", "object"]`, `{'single': quotes}`, `{"a": 1, "a": 2}`}

var answers = []string{
	"That is done. Tell me if you would like anything changed.",
	"I checked, and everything is as you expected. Nothing else needs your attention today, but I can look again tomorrow if that helps.",
	"Here is what I found. The first part went through without trouble. The second depends on a detail that I do not have, so I left it as it was. Send me that detail and I will finish the rest.",
	"好的，已经处理完了。 如果还有别的需要， 请随时告诉我。 ✅",
	"There are two ways to go about this. The quick one keeps what you have and adds to it. The thorough one starts again from a clean list, which takes longer but leaves nothing stale. I took the quick one, since it is easy to undo.",
}
