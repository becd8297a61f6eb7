// Package calculator evaluates arithmetic, exactly where that is possible.
package calculator

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

const (
	maxLength = 10_000
	maxDepth  = 100
)

type input struct {
	Expression string `json:"expression" jsonschema_description:"Such as (2 + 3) * sqrt(16) / 7"`
}

// New returns the tool named calculator.
func New() tools.Tool {
	description := "Evaluate arithmetic, exactly where possible. Operators: + - * / % ^ ! and parentheses. " +
		"Constants: pi, e. Functions: " + functionNames() + ". Angles are in radians; log(x) is base 10."
	return tools.New("calculator", description, func(ctx context.Context, in input) (string, error) {
		return evaluate(ctx, in.Expression)
	}, tools.Idempotent())
}

var tokenPattern = regexp.MustCompile(`(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[a-z]\w*|\*\*|[^\s\pZ]`)

func evaluate(ctx context.Context, expression string) (string, error) {
	if len(expression) > maxLength {
		return "", invalid("want at most %d bytes, got %d", maxLength, len(expression))
	}
	p := parser{ctx: ctx, tokens: tokenPattern.FindAllString(strings.ToLower(expression), -1)}
	result, err := p.expression(0)
	if err != nil {
		return "", err
	}
	if len(p.tokens) > 0 {
		return "", p.unexpected("an operator")
	}
	return result.String(), nil
}

func invalid(format string, args ...any) error {
	return tools.Errorf(messages.CodeInvalidArguments, "expression: %s", fmt.Sprintf(format, args...))
}

// parser evaluates as it reads, by precedence climbing.
type parser struct {
	ctx    context.Context
	tokens []string
	depth  int
}

const powerPrecedence = 3

var precedence = map[string]int{"+": 1, "-": 1, "−": 1, "*": 2, "×": 2, "/": 2, "÷": 2, "%": 2, "^": powerPrecedence, "**": powerPrecedence}

// expression reads operators that bind more tightly than above.
func (p *parser) expression(above int) (number, error) {
	if p.depth++; p.depth > maxDepth {
		return number{}, invalid("want at most %d levels of nesting", maxDepth)
	}
	defer func() { p.depth-- }()
	left, err := p.operand()
	for err == nil && p.take("!") {
		if p.take("!") {
			return left, invalid("!! is ambiguous: want (n!)!")
		}
		left, err = factorial(left)
	}
	for err == nil && len(p.tokens) > 0 && precedence[p.tokens[0]] > above {
		operator := p.next()
		var right number
		// Powers group from the right, the others from the left.
		if right, err = p.expression(min(precedence[operator], powerPrecedence-1)); err == nil {
			left, err = apply(operator, left, right)
		}
		err = errors.Join(err, p.ctx.Err())
	}
	return left, err
}

func (p *parser) operand() (number, error) {
	switch {
	case p.take("+"):
		return p.expression(powerPrecedence - 1)
	case p.take("-"), p.take("−"):
		n, err := p.expression(powerPrecedence - 1)
		if err == nil {
			n.Neg(n.Rat)
		}
		return n, err
	case p.take("("):
		n, err := p.expression(0)
		if err == nil && !p.take(")") {
			err = p.unexpected(`")"`)
		}
		return n, err
	case len(p.tokens) == 0:
	case strings.ContainsAny(p.tokens[0][:1], "0123456789.") && p.tokens[0] != ".":
		return literal(p.next())
	case constants[p.tokens[0]] != 0:
		return approximate(constants[p.next()])
	case functions[p.tokens[0]].apply != nil:
		return p.call(p.next())
	}
	return number{}, p.unexpected("a number, pi, e or one of " + functionNames())
}

func (p *parser) call(name string) (number, error) {
	if !p.take("(") {
		return number{}, p.unexpected(`"(" after ` + name)
	}
	var args []number
	for more := true; more; more = p.take(",") {
		arg, err := p.expression(0)
		if err != nil {
			return arg, err
		}
		args = append(args, arg)
	}
	if !p.take(")") {
		return number{}, p.unexpected(`")"`)
	}
	f := functions[name]
	if len(args) < f.least || len(args) > f.most {
		return number{}, invalid("%s: want %d to %d arguments, got %d", name, f.least, f.most, len(args))
	}
	return f.apply(args)
}

func literal(token string) (number, error) {
	if _, exponent, ok := strings.Cut(token, "e"); ok {
		if n, err := strconv.Atoi(exponent); err != nil || n > maxDigits || n < -maxDigits {
			return number{}, errTooLarge
		}
	}
	value, ok := new(big.Rat).SetString(token)
	if !ok {
		return number{}, invalid("want a number, got %.40q", token)
	}
	return bounded(value, false)
}

func (p *parser) next() string {
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

func (p *parser) take(token string) bool {
	found := len(p.tokens) > 0 && p.tokens[0] == token
	if found {
		p.next()
	}
	return found
}

func (p *parser) unexpected(want string) error {
	if len(p.tokens) == 0 {
		return invalid("want %s, got the end", want)
	}
	return invalid("want %s, got %.40q", want, p.tokens[0])
}
