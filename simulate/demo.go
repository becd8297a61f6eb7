package simulate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

// Demo returns a model that needs no key or network, for a person to try the
// runtime with. It spots arithmetic, to-dos and preferences in a message, calls the
// built-in tools for all of them at once, and streams an answer in Markdown that
// says it is scripted.
func Demo() models.Model { return demo{} }

type demo struct{}

const (
	demoThinking = 300 * time.Millisecond
	demoPerByte  = 4 * time.Millisecond
	// demoReads bounds the text that is searched, and demoCalls the calls of a reply.
	demoReads, demoCalls = 4 << 10, 16

	demoNote = "\n\n*This reply is scripted: no language model is connected.*"
	demoHelp = "I am a **scripted demo**, so I know only a few kinds of request. The runtime and the tools are real. Try:\n\n" +
		"- `What is 1234 * 5678? Put the answer on my to-do list.`\n" +
		"- `What are 2^100, 0.1 + 0.2 and sqrt(144)?`\n" +
		"- `Remind me to buy milk and call the bank`\n" +
		"- `Show my to-do list`, then `Complete 1`\n" +
		"- `My language is French`, then `What are my preferences?`"
)

func (demo) Name() (provider, model string) { return "simulate", "demo" }

func (demo) Generate(ctx context.Context, request *models.Request) (*models.Response, error) {
	question, done := latestTurn(request.Messages)
	question = question[:min(len(question), demoReads)]
	reply := &plannedReply{input: sizeOf(request)}
	switch {
	case len(done) == 0:
		reply.calls = understand(question)
	case wantsAnswerListed.MatchString(question) && !slices.ContainsFunc(done, func(c messages.CallReport) bool { return c.Name == "add_todo" }):
		for _, call := range done {
			if call.Name == "calculator" && call.Error == nil {
				reply.calls = append(reply.calls, demoCall("add_todo", map[string]string{"task": clip(argument(call, "expression") + " = " + call.Output)}))
			}
		}
	}
	reply.calls = slices.DeleteFunc(reply.calls[:min(len(reply.calls), demoCalls)], func(call messages.Call) bool {
		return !slices.ContainsFunc(request.Tools, func(tool *messages.ToolDefinition) bool { return tool.Name == call.Name })
	})
	if len(reply.calls) == 0 {
		reply.text = demoAnswer(done) + demoNote
	}
	took := demoThinking + time.Duration(min(len(reply.text), 300))*demoPerByte
	if err := stream(ctx, reply.text, took, func(text string) { request.Emit(models.DeltaText, text) }); err != nil {
		return nil, err
	}
	return reply.response(), nil
}

// latestTurn returns the last user message, and the calls that have been made since.
func latestTurn(history []*messages.Message) (question string, done []messages.CallReport) {
	var open []messages.Call
	for _, message := range history {
		switch {
		case message.Role == messages.RoleUser:
			question, done = message.Text(), nil
		case message.Result == nil:
			open = message.Calls
		case len(open) > 0:
			done, open = append(done, messages.Report(open[0], message.Result)), open[1:]
		}
	}
	return question, done
}

const operand = `(?:[a-z]+\d*\(|[(-] ?)*\d+(?:\.\d+)?(?: ?\))*`

var (
	arithmetic        = regexp.MustCompile(operand + `(?: *[-+*/^%] *` + operand + `)+|[a-z]+\d*\(\d+(?:\.\d+)?\)`)
	spokenOperators   = strings.NewReplacer(" times ", " * ", " x ", " * ", "×", "*", "÷", "/", " plus ", " + ", " minus ", " - ", " divided by ", " / ")
	sentenceEnd       = regexp.MustCompile(`(?i)[.?!;]+(?:\s+|$)|\n|,? (?:and )?then `)
	wantsAnswerListed = regexp.MustCompile(`(?i)\b(?:put|add|save) (?:the (?:answer|result)s?|it|that|them)\b`)
	wantsTask         = regexp.MustCompile(`(?i)\b(?:remind me to|i need to|to-?do:) (.+)|\b(?:add|put) (.+?) (?:to|on) (?:my|the) .*(?:list|to-?dos?)`)
	taskSeparator     = regexp.MustCompile(`,? and |, `)
	wantsDone         = regexp.MustCompile(`(?i)\b(?:complete|finish|mark|done with|tick off)\D{0,16}0*([1-9]\d{0,5})\b`)
	wantsList         = regexp.MustCompile(`(?i)\b(?:show|list|what)\b.*\b(?:to-?dos?|list|tasks)\b`)
	wantsPreferences  = regexp.MustCompile(`(?i)\b(?:show|list|what)\b.*\b(?:preferences|about me|my \w+$)`)
	statesPreference  = regexp.MustCompile(`(?i)\bmy ([\pL ]{1,30}?) (?:is|to) (.+)`)
)

// understand returns the calls that a message asks for, sentence by sentence.
func understand(question string) (calls []messages.Call) {
	for _, sentence := range sentenceEnd.Split(question, -1) {
		task, done, preference := wantsTask.FindStringSubmatch(sentence), wantsDone.FindStringSubmatch(sentence), statesPreference.FindStringSubmatch(sentence)
		sums := arithmetic.FindAllString(spokenOperators.Replace(strings.ToLower(sentence)), -1)
		switch {
		case task != nil && !wantsAnswerListed.MatchString(sentence):
			for _, text := range taskSeparator.Split(task[1]+task[2], -1) {
				calls = append(calls, demoCall("add_todo", map[string]string{"task": clip(text)}))
			}
		case sums != nil:
			for _, expression := range sums {
				calls = append(calls, demoCall("calculator", map[string]string{"expression": expression}))
			}
		case done != nil:
			calls = append(calls, demoCall("complete_todo", map[string]json.Number{"id": json.Number(done[1])}))
		case wantsList.MatchString(sentence):
			calls = append(calls, demoCall("list_todos", map[string]string{}))
		case wantsPreferences.MatchString(sentence):
			calls = append(calls, demoCall("get_preferences", map[string]string{}))
		case preference != nil:
			calls = append(calls, demoCall("set_preference", map[string]string{"key": strings.ToLower(preference[1]), "value": clip(preference[2])}))
		}
	}
	return calls
}

func demoCall[Value string | json.Number](tool string, arguments map[string]Value) messages.Call {
	encoded, _ := json.Marshal(arguments) // strings, and numbers that a pattern has matched
	return messages.Call{Name: tool, Arguments: encoded}
}

func demoAnswer(done []messages.CallReport) string {
	if len(done) == 0 {
		return demoHelp
	}
	paragraphs := make([]string, len(done))
	for i, call := range done {
		paragraphs[i] = describeCall(call)
	}
	return strings.Join(paragraphs, "\n\n")
}

func describeCall(call messages.CallReport) string {
	if call.Error != nil {
		return fmt.Sprintf("**%s** did not work: %s", call.Name, code(call.Error.Message))
	}
	var lines strings.Builder
	switch output := gjson.Parse(call.Output); call.Name {
	case "calculator":
		return fmt.Sprintf("%s = **%s**", code(argument(call, "expression")), clip(call.Output))
	case "add_todo":
		return "I put " + code(argument(call, "task")) + " on your to-do list."
	case "set_preference":
		return "I will remember that your " + code(argument(call, "key")) + " is " + code(argument(call, "value")) + "."
	case "list_todos":
		for _, item := range output.Array() {
			fmt.Fprintf(&lines, "\n%d. %s", item.Get("id").Int(), code(item.Get("task").Str))
			if item.Get("done").Bool() {
				lines.WriteString(" (done)")
			}
		}
		return "**Your to-do list**\n" + cmp.Or(lines.String(), "\nIt is empty.")
	case "get_preferences":
		for key, value := range output.ForEach {
			fmt.Fprintf(&lines, "\n- %s: %s", code(key.Str), code(value.Str))
		}
		return "**Your preferences**\n" + cmp.Or(lines.String(), "\nI know of none yet.")
	default:
		return code(call.Output)
	}
}

func argument(call messages.CallReport, name string) string {
	return gjson.GetBytes(call.Arguments, name).Str
}

// code makes a code span, in which a person's own words cannot become markup.
func code(text string) string { return "`" + strings.ReplaceAll(printable(clip(text)), "`", "'") + "`" }

func clip(text string) string { return fmt.Sprintf("%.200s", strings.TrimSpace(text)) }
