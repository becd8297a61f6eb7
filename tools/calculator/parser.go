package calculator

import (
	"context"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	tokenPattern = regexp.MustCompile(`[1-9]\d{0,2}(?:,\d{3})+\b(?:\.\d*)?|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[a-z]\w*|[^\s\pZ]`)
	spellings    = strings.NewReplacer("**", "^", "×", "*", "·", "*", "⋅", "*", "÷", "/", "−", "-", "–", "-", "π", " pi ")
)

func tokenize(expression string) []string {
	return tokenPattern.FindAllString(spellings.Replace(strings.ToLower(expression)), -1)
}

func isLiteral(token string) bool { return token != "." && strings.IndexAny(token, "0123456789.") == 0 }

// parser evaluates as it reads, by precedence climbing.
type parser struct {
	ctx    context.Context
	tokens []string
	depth  int
	work   int // bits of the large values so far
	// inList is set where a comma could part a function's arguments.
	inList bool
}

const (
	sumPrecedence = iota + 1
	productPrecedence
	powerPrecedence
)

var operators = map[string]struct {
	precedence int
	apply      binary
}{
	"+": {sumPrecedence, add}, "-": {sumPrecedence, subtract},
	"*": {productPrecedence, multiply}, "x": {productPrecedence, multiply}, "of": {productPrecedence, multiply},
	"/": {productPrecedence, divide}, "%": {productPrecedence, modulo}, "mod": {productPrecedence, modulo},
	"^": {powerPrecedence, power},
}

var suffixes = map[string]unary{
	"!": factorial, "%": fixed(divide, whole(100)), "°": degrees, "²": fixed(power, whole(2)), "³": fixed(power, whole(3)),
}

// expression reads operators that bind more tightly than above.
func (p *parser) expression(above int) (number, error) {
	if p.depth++; p.depth > maxDepth {
		return number{}, invalid("want at most %d levels of nesting", maxDepth)
	}
	defer func() { p.depth-- }()
	left, err := p.operand()
	if err == nil {
		left, err = p.suffix(left)
	}
	for err == nil && operators[p.peek(0)].precedence > above {
		if err := p.spend(left); err != nil {
			return left, err
		}
		operator := operators[p.next()]
		// Only beside 1 do a desk calculator and algebra agree on what + 10% does.
		if operator.precedence == sumPrecedence && p.atLonePercentage() && !left.is(1) {
			return left, invalid("adding or subtracting a percentage is ambiguous: want a form such as 200 * (1 + 10%%)")
		}
		var right number
		// Powers group from the right, the others from the left.
		if right, err = p.expression(min(operator.precedence, productPrecedence)); err == nil {
			left, err = operator.apply(left, right)
		}
	}
	if err != nil {
		return left, err
	}
	return left, p.spend(left)
}

// spend bounds the time of a whole expression, which goes into large numbers.
func (p *parser) spend(n number) error {
	if size := bits(n.low); size > 4*boundBits {
		p.work += size
	}
	if p.work > maxLargeValues*maxBits {
		return invalid("want fewer steps with numbers of thousands of digits")
	}
	return p.ctx.Err()
}

// suffix reads at most one, since 5!! and 2²³ do not mean one after the other.
func (p *parser) suffix(n number) (number, error) {
	switch token, after := p.peek(0), p.peek(1); {
	case token == "%" && operators[after].precedence == sumPrecedence:
		return n, invalid("%% before %s is ambiguous: want (10%%) %[1]s 3 for a percentage, or mod(10, %[1]s3) for a remainder", after)
	case suffixes[token] == nil, token == "%" && !endsOperand(after):
		return n, nil
	}
	return suffixes[p.next()](n)
}

func endsOperand(token string) bool {
	return operators[token].apply != nil || slices.Contains([]string{"", ")", ",", "="}, token)
}

func (p *parser) atLonePercentage() bool {
	after := p.peek(2)
	return isLiteral(p.peek(0)) && p.peek(1) == "%" && endsOperand(after) && operators[after].precedence < productPrecedence
}

func (p *parser) operand() (number, error) {
	switch token := p.peek(0); {
	case p.take("+"):
		return p.expression(productPrecedence)
	case p.take("-"):
		return p.prefixed(fixed(multiply, whole(-1)))
	case p.take("√"):
		return p.prefixed(sqrt)
	case p.take("("):
		inner, err := p.enclosed(false)
		if err != nil {
			return number{}, err
		}
		return inner[0], nil
	case isLiteral(token):
		return p.literal(p.next())
	case constants[token].low != nil:
		return constants[p.next()], nil
	case functions[token].apply != nil:
		return p.call(p.next())
	}
	return number{}, p.unexpected("a number, pi, e or one of " + functionNames())
}

// prefixed binds less tightly than a power, so -2^2 is -4.
func (p *parser) prefixed(f unary) (number, error) {
	n, err := p.expression(productPrecedence)
	if err != nil {
		return n, err
	}
	return f(n)
}

// enclosed reads one expression, or a list of them, and the closing parenthesis.
func (p *parser) enclosed(list bool) ([]number, error) {
	defer func(outer bool) { p.inList = outer }(p.inList)
	p.inList = list
	var items []number
	for more := true; more; more = list && p.take(",") {
		item, err := p.expression(0)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if !p.take(")") {
		return nil, p.unexpected(`")"`)
	}
	return items, nil
}

func (p *parser) call(name string) (number, error) {
	if !p.take("(") {
		return number{}, p.unexpected(`"(" after ` + name)
	}
	f := functions[name]
	// pow(2,100) cannot mean one number.
	if only := p.peek(0); f.least > 1 && p.peek(1) == ")" && !strings.Contains(only, ",0") {
		p.tokens = slices.Replace(p.tokens, 0, 1, tokenize(strings.ReplaceAll(only, ",", ", "))...)
	}
	args, err := p.enclosed(f.most > 1)
	switch {
	case err != nil:
		return number{}, err
	case len(args) < f.least:
		return number{}, invalid("%s: want at least %d arguments, got %d", name, f.least, len(args))
	case len(args) > f.most:
		return number{}, invalid("%s: want at most %d arguments, got %d", name, f.most, len(args))
	}
	return f.apply(args)
}

func (p *parser) literal(token string) (number, error) {
	if p.inList && strings.Contains(token, ",") {
		return number{}, invalid("%.40q is ambiguous: want no thousands separators here, and a space after a comma between arguments", token)
	}
	if _, exponent, ok := strings.Cut(token, "e"); ok {
		if n, err := strconv.Atoi(exponent); err != nil || n > maxDigits || n < -maxDigits {
			return number{}, errTooLarge
		}
	}
	value, ok := new(big.Rat).SetString(strings.ReplaceAll(token, ",", ""))
	if !ok {
		return number{}, invalid("want a number, got %.40q", token)
	}
	return spanning(value)
}

// peek returns a token ahead, or "" past the end.
func (p *parser) peek(ahead int) string {
	if ahead >= len(p.tokens) {
		return ""
	}
	return p.tokens[ahead]
}

func (p *parser) next() string {
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

func (p *parser) take(token string) bool {
	found := p.peek(0) == token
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
