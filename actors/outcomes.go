package actors

import (
	"context"
	"fmt"
	"time"

	"github.com/agentruntime/agent-runtime/messages"
)

// The results that the runtime gives in a tool's place. Each tells the model
// whether the tool ran, so that it can decide whether to call it again.

func didItRun(mayHaveRun bool) string {
	if mayHaveRun {
		return "The tool may have run, so check before calling it again. Its state changes were not kept."
	}
	return "The tool did not run."
}

func timedOut(limit time.Duration, mayHaveRun bool) error {
	text := fmt.Sprintf("no result within %s. %s", limit, didItRun(mayHaveRun))
	return messages.AsError(because{text, context.DeadlineExceeded}, messages.CodeTimeout)
}

func cancelled(mayHaveRun bool) error {
	return messages.AsError(because{"the call was cancelled. " + didItRun(mayHaveRun), context.Canceled}, messages.CodeCancelled)
}

func outcomeUnknown(why string) error {
	return messages.Errorf(messages.CodeOutcomeUnknown, "%s. %s", why, didItRun(true))
}

func denied(reason string) error {
	if reason != "" {
		reason = " The reason given: " + reason
	}
	return messages.Errorf(messages.CodePermissionDenied, "a person denied this call. %s%s", didItRun(false), reason)
}

func conflict(why string, output *messages.Result) error {
	return messages.Errorf(messages.CodeConflict,
		"the tool did run, but its state changes were not kept: %s. Its output, which assumed that they would be: %s", why, output.Text())
}

// because is an error with its own wording that still matches its cause.
type because struct {
	text  string
	cause error
}

func (b because) Error() string { return b.text }

func (b because) Unwrap() error { return b.cause }
