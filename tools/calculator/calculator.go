// Package calculator evaluates arithmetic, exactly where that is possible.
package calculator

import (
	"context"
	"fmt"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

const (
	maxLength = 10_000
	maxDepth  = 100
	// maxLargeValues is how many numbers of the largest size an expression may pass through.
	maxLargeValues = 100
)

type input struct {
	Expression string `json:"expression" jsonschema_description:"Such as (2 + 3) * sqrt(16) / 7"`
}

// New returns the tool named calculator.
func New() tools.Tool {
	description := "Evaluate arithmetic, exactly where possible. Operators: + - * / ^ ! and parentheses; " +
		"7 % 3 is a remainder and 15% * 80 a percentage. " +
		"Constants: pi, e. Functions: " + functionNames() + ". Angles are in radians, or written as 30°; log(x) is base 10."
	return tools.New("calculator", description, func(ctx context.Context, in input) (string, error) {
		return evaluate(ctx, in.Expression)
	}, tools.Idempotent())
}

func evaluate(ctx context.Context, expression string) (string, error) {
	if len(expression) > maxLength {
		return "", invalid("want at most %d bytes, got %d", maxLength, len(expression))
	}
	p := parser{ctx: ctx, tokens: tokenize(expression)}
	result, err := p.expression(0)
	if err != nil {
		return "", err
	}
	if p.take("="); len(p.tokens) > 0 {
		return "", p.unexpected("an operator")
	}
	return result.text()
}

func invalid(format string, args ...any) error {
	return tools.Errorf(messages.CodeInvalidArguments, "expression: %s", fmt.Sprintf(format, args...))
}
