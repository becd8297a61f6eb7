package server

import (
	"cmp"
	"net/http"
	"reflect"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
)

// routes is the whole API. The mux and the OpenAPI document are both made from it.
func (s *Server) routes() []route {
	routes := []route{
		endpoint("POST /v1/sessions/{id}/messages", "sendMessage", "Sends a message, and gives the turn's reply or its events", sendMessage).
			reads(sessionID, accept, idempotencyKey, lastEventID, prefer).streams(eventType).mayAnswer(http.StatusAccepted),
		endpoint("GET /v1/sessions", "listSessions", "Lists sessions, most recently active first", listSessions).
			reads(statusFilter, pageToken, pageSize),
		endpoint("GET /v1/sessions/{id}", "getSession", "Gives a session with its whole history", showSession).reads(sessionID),
		endpoint("DELETE /v1/sessions/{id}", "deleteSession", "Stops a session and removes it for good", deleteSession).reads(sessionID),
		endpoint("GET /v1/sessions/{id}/info", "getSessionInfo", "Gives a session without its history", showInfo).reads(sessionID),
		endpoint("GET /v1/sessions/{id}/events", "followSession", "Streams the stored events after a cursor, then the live ones", followSession).
			reads(sessionID, lastEventID, after, until).streams(eventType),
		endpoint("GET /v1/sessions/{id}/turns/{turn}", "awaitTurn", "Waits for a turn, and gives its reply or its events", awaitTurn).
			reads(sessionID, turnID, accept, lastEventID, after).streams(eventType),
		endpoint("POST /v1/sessions/{id}/cancel", "cancelTurn", "Cancels the running turn", cancelTurn).reads(sessionID, turnToCancel),
		endpoint("POST /v1/sessions/{id}/approvals/{call}", "answerApproval", "Approves or denies a pending call", answerApproval).
			reads(sessionID, callID),

		endpoint("GET /v1/tools", "listTools", "Lists the registry", listTools),
		endpoint("POST /v1/tools/{name}/call", "callTool", "Runs one tool on the arguments in the body, without a model or a session", callTool).
			reads(toolName),

		endpoint("POST /v1/chat/completions", "completeChat", "Runs a turn for a client of OpenAI's API", completeChat).
			reads(chatSession, idempotencyKey).streams(reflect.TypeFor[chatChunk]()),
		endpoint("GET /v1/models", "listModels", "Lists the agents as OpenAI models", listModels),
		endpoint("GET /v1/models/{model}", "getModel", "Gives one agent as an OpenAI model", showModel).reads(modelName),

		foreign("POST /mcp", "postMCP", "Takes a message of the Model Context Protocol", "*/*", serveMCP),
		foreign("GET /mcp", "listenMCP", "Streams an MCP session's notifications", eventStream, serveMCP),
		foreign("DELETE /mcp", "endMCP", "Ends an MCP session", "", serveMCP),

		endpoint("GET /v1/service", "getService", "Names the caller's tenant and the agents", describeService),
		endpoint("GET /v1/stats", "getStats", "Reports the tenant's activity in this process", readStats),
		foreign("GET /metrics", "getMetrics", "Reports the same for Prometheus", "text/plain", serveMetrics),

		endpoint("GET /healthz", "checkHealth", "Answers while the process lives", alive).withoutToken(),
		endpoint("GET /readyz", "checkReadiness", "Answers 503 once the server drains", ready).withoutToken(),
		foreign("GET /{$}", "getConsole", "Gives the console's page", "text/html", serveConsole).withoutToken(),
		foreign("GET /console/{file}", "getConsoleFile", "Gives one of the console's static files", "*/*", serveConsole).
			reads(consoleFile).withoutToken(),
	}
	return withOpenAPI(routes)
}

// The parameters. Handlers read them through these values.
var (
	sessionID   = parameter{"id", inPath, text, "The session's id: up to 256 bytes of text."}
	turnID      = parameter{"turn", inPath, integer, "The turn of a reply or an event, or 0 for that of the latest message."}
	callID      = parameter{"call", inPath, text, "The id of a pending call."}
	toolName    = parameter{"name", inPath, text, "The tool's name."}
	modelName   = parameter{"model", inPath, text, "The agent's name."}
	consoleFile = parameter{"file", inPath, text, "The file's name."}

	accept         = parameter{"Accept", inHeader, text, "With text/event-stream, the answer is a stream of events."}
	prefer         = parameter{"Prefer", inHeader, text, "With respond-async, the answer is 202 as soon as the message is stored."}
	idempotencyKey = parameter{"Idempotency-Key", inHeader, text, "A repeat with the same key starts no turn, and gets the first one's reply."}
	lastEventID    = parameter{"Last-Event-ID", inHeader, integer, "The last id that the client has seen. It overrides after."}
	chatSession    = parameter{"X-Agent-Session", inHeader, text, "Names a lasting session. Without it nothing is kept."}

	after        = parameter{"after", inQuery, integer, "Leaves out the stored events up to this seq."}
	until        = parameter{"until", inQuery, integer, "Ends the stream after the event with this seq."}
	turnToCancel = parameter{"turn", inQuery, integer, "Cancels this turn only, whether it runs or is queued."}
	statusFilter = parameter{"status", inQuery, text, "Selects idle, running or awaiting_approval."}
	pageToken    = parameter{"after", inQuery, text, "The next of the page before."}
	pageSize     = parameter{"limit", inQuery, integer, "At most 1,000. The default is 100."}
)

type parameter struct {
	Name        string
	In          string
	Type        string
	Description string
}

const (
	inPath, inQuery, inHeader = "path", "query", "header"
	text, integer             = "string", "integer"
)

// route is a handler together with what the OpenAPI document says about it.
type route struct {
	method, path  string
	name, summary string
	handle        func(*exchange) error
	public        bool
	parameters    []parameter
	// request, response and event are nil where there is no such JSON.
	request, response, event reflect.Type
	otherStatus              int
	// mediaType is that of a response in another protocol's format.
	mediaType string
}

// none is the body of a request or a response that has none.
type none struct{}

var eventType = reflect.TypeFor[messages.Event]()

// endpoint makes a route that takes In and gives Out as JSON, unless handle streams.
func endpoint[In, Out any](pattern, name, summary string, handle func(*exchange, In) (Out, error)) route {
	request, response := bodyType[In](), bodyType[Out]()
	made := foreign(pattern, name, summary, "", func(x *exchange) error {
		var in In
		if request != nil {
			if err := x.decode(&in); err != nil {
				return err
			}
		}
		out, err := handle(x, in)
		switch {
		case err != nil || x.streamed:
			return err
		case response == nil:
			x.w.WriteHeader(http.StatusNoContent)
			return nil
		default:
			return x.respond(cmp.Or(x.status, http.StatusOK), out)
		}
	})
	made.request, made.response = request, response
	return made
}

// foreign makes a route whose handler writes the response itself.
func foreign(pattern, name, summary, mediaType string, handle func(*exchange) error) route {
	method, path, _ := strings.Cut(pattern, " ")
	return route{method: method, path: path, name: name, summary: summary, mediaType: mediaType, handle: handle}
}

func bodyType[T any]() reflect.Type {
	if t := reflect.TypeFor[T](); t != reflect.TypeFor[none]() {
		return t
	}
	return nil
}

func (r route) reads(parameters ...parameter) route { r.parameters = parameters; return r }
func (r route) streams(event reflect.Type) route    { r.event = event; return r }
func (r route) mayAnswer(status int) route          { r.otherStatus = status; return r }
func (r route) withoutToken() route                 { r.public = true; return r }
