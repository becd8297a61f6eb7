package server

import (
	"cmp"
	"net/http"

	"github.com/agentruntime/agent-runtime/messages"
)

// The codes that arise only over HTTP.
const (
	codeUnauthenticated  messages.Code = "unauthenticated"
	codeWrongMethod      messages.Code = "method_not_allowed"
	codeUnsupported      messages.Code = "unsupported"
	codeUnknownModel     messages.Code = "model_not_found"
	codeAwaitingApproval messages.Code = "awaiting_approval"
	codeAnswerChanged    messages.Code = "answer_changed"
	codeInternal         messages.Code = "internal"
)

// statuses lists every code that is not a 500.
var statuses = map[messages.Code]int{
	messages.CodeInvalidRequest:   http.StatusBadRequest,
	messages.CodeInvalidArguments: http.StatusBadRequest,
	messages.CodeOverflow:         http.StatusBadRequest,
	codeUnsupported:               http.StatusBadRequest,
	codeUnauthenticated:           http.StatusUnauthorized,
	messages.CodeBudget:           http.StatusPaymentRequired,
	messages.CodePermissionDenied: http.StatusForbidden,
	messages.CodeNotFound:         http.StatusNotFound,
	messages.CodeUnknownTool:      http.StatusNotFound,
	codeUnknownModel:              http.StatusNotFound,
	codeWrongMethod:               http.StatusMethodNotAllowed,
	messages.CodeBusy:             http.StatusConflict,
	messages.CodeNotPending:       http.StatusConflict,
	messages.CodeCancelled:        http.StatusConflict,
	codeAwaitingApproval:          http.StatusConflict,
	messages.CodeTooLarge:         http.StatusRequestEntityTooLarge,
	messages.CodeQueueFull:        http.StatusTooManyRequests,
	messages.CodeModel:            http.StatusBadGateway,
	messages.CodeClosed:           http.StatusServiceUnavailable,
	messages.CodeInUse:            http.StatusServiceUnavailable,
	messages.CodeStore:            http.StatusServiceUnavailable,
	messages.CodeUnavailable:      http.StatusServiceUnavailable,
}

// failure is the body of every error. OpenAI's clients read this shape too.
type failure struct {
	Error problem `json:"error"`
}

type problem struct {
	Code    messages.Code `json:"code"`
	Message string        `json:"message"`
	Type    string        `json:"type" jsonschema:"enum=invalid_request_error,enum=server_error"`
}

// describe returns what the client is told about err. What a store or an
// unforeseen error says can name hosts and files, so the client does not get it.
func (x *exchange) describe(err error) (int, failure) {
	coded := messages.AsError(err, codeInternal)
	told := problem{Code: coded.Code, Message: coded.Message, Type: "invalid_request_error"}
	switch told.Code {
	case messages.CodeInUse:
		told.Message = "another process holds the session, or did until it died; try again in a few seconds"
	case codeInternal, messages.CodeStore:
		if x.r.Context().Err() == nil {
			x.server.logger.Error("a request failed", "route", x.r.Pattern, "error", err)
		}
		told.Message = "the server could not carry out the request; its log says why"
	}
	status := cmp.Or(statuses[told.Code], http.StatusInternalServerError)
	if status >= http.StatusInternalServerError {
		told.Type = "server_error"
	}
	return status, failure{Error: told}
}

func (x *exchange) fail(err error) {
	status, body := x.describe(err)
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		x.w.Header().Set("Retry-After", "1")
	}
	if x.unrepeatable {
		x.w.Header().Set("X-Should-Retry", "false") // OpenAI's clients would, unasked
	}
	_ = x.respond(status, body) // strings always encode
}

func invalid(format string, args ...any) error {
	return messages.Errorf(messages.CodeInvalidRequest, format, args...)
}
