package calculator

import (
	"errors"
	"fmt"
	"math"
	"math/big"
)

const (
	maxDigits = 10_000
	maxBits   = maxDigits*10/3 + 1
	// shownDigits stays clear of the rounding errors of a float64.
	shownDigits = 14
)

var (
	errTooLarge       = fmt.Errorf("a number would have more than about %d digits, which is the limit", maxDigits)
	errDivisionByZero = errors.New("division by zero")
	errNotReal        = errors.New("the result is not a finite real number, or is outside the range of approximate arithmetic (about 1e-308 to 1e308)")
)

// number is a fraction that remembers whether anything was rounded to get it.
type number struct {
	*big.Rat
	rounded bool
}

func (n number) String() string {
	if digits, ends := n.FloatPrec(); ends && !n.rounded {
		return n.FloatString(digits)
	}
	decimal := new(big.Float).SetPrec(128).SetRat(n.Rat).Text('g', shownDigits)
	if n.rounded {
		return decimal + " (approximate)"
	}
	return decimal + " (approximate; exactly " + n.RatString() + ")"
}

func bounded(value *big.Rat, rounded bool) (number, error) {
	if bits(value) > maxBits {
		return number{}, errTooLarge
	}
	return number{value, rounded}, nil
}

func bits(value *big.Rat) int { return max(value.Num().BitLen(), value.Denom().BitLen()) }

func approximate(value float64) (number, error) {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return number{}, errNotReal
	}
	return number{new(big.Rat).SetFloat64(value), true}, nil
}

// float gives NaN for a number that a float64 cannot come close to.
func (n number) float() float64 {
	value, _ := n.Float64()
	if math.IsInf(value, 0) || n.Sign() != 0 && math.Abs(value) < 0x1p-1022 {
		return math.NaN()
	}
	return value
}

func apply(operator string, a, b number) (number, error) {
	result := new(big.Rat)
	switch operator {
	case "+":
		result.Add(a.Rat, b.Rat)
	case "-", "−":
		result.Sub(a.Rat, b.Rat)
	case "*", "×":
		result.Mul(a.Rat, b.Rat)
	case "^", "**":
		return power(a, b)
	default:
		if b.Sign() == 0 {
			return number{}, errDivisionByZero
		}
		if result.Quo(a.Rat, b.Rat); operator == "%" { // takes the divisor's sign
			result.Sub(a.Rat, result.Mul(b.Rat, floor(result)))
		}
	}
	return bounded(result, a.rounded || b.rounded)
}

func floor(x *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Div(x.Num(), x.Denom())) }

func power(base, exponent number) (number, error) {
	switch {
	case base.Sign() == 0 && exponent.Sign() < 0:
		return number{}, errDivisionByZero
	case base.Sign() < 0 && exponent.Denom().Bit(0) == 0:
		return number{}, errNotReal
	}
	size, inexact := new(big.Rat).Abs(base.Rat), base.rounded || exponent.rounded
	num, den := root(size.Num(), exponent.Denom()), root(size.Denom(), exponent.Denom())
	var result number
	var err error
	if num == nil || den == nil || inexact && base.Sign() != 0 {
		value := math.Pow(number{Rat: size}.float(), exponent.float())
		if value < 0x1p-1022 {
			return number{}, errNotReal
		}
		result, err = approximate(value)
	} else {
		result, err = wholePower(num, den, exponent.Num())
		result.rounded = inexact
	}
	if err == nil && base.Sign() < 0 && exponent.Num().Bit(0) == 1 {
		result.Neg(result.Rat)
	}
	return result, err
}

func wholePower(num, den, exponent *big.Int) (number, error) {
	if exponent.Sign() < 0 {
		num, den = den, num
	}
	times := new(big.Int).Abs(exponent)
	if growth := int64(max(num.BitLen(), den.BitLen()) - 1); growth > 0 && times.Cmp(big.NewInt(maxBits/growth)) > 0 {
		return number{}, errTooLarge
	}
	return bounded(new(big.Rat).SetFrac(new(big.Int).Exp(num, times, nil), new(big.Int).Exp(den, times, nil)), false)
}

// root returns the whole root of x, or nil if there is none.
func root(x, degree *big.Int) *big.Int {
	if x.BitLen() <= 1 || degree.BitLen() == 1 {
		return x
	}
	if degree.Cmp(big.NewInt(int64(x.BitLen()))) > 0 {
		return nil
	}
	// Newton's method, from just above the root.
	less := new(big.Int).Sub(degree, big.NewInt(1))
	log := log2(x) / float64(degree.Int64())
	guess, _ := new(big.Float).SetMantExp(big.NewFloat(math.Exp2(log-math.Floor(log))*(1+1e-9)), int(log)).Int(nil)
	for {
		next := new(big.Int).Exp(guess, less, nil)
		next.Quo(x, next).Add(next, new(big.Int).Mul(guess, less)).Quo(next, degree)
		if next.Cmp(guess) >= 0 {
			break
		}
		guess = next
	}
	if new(big.Int).Exp(guess, degree, nil).Cmp(x) != 0 {
		return nil
	}
	return guess
}

func log2(x *big.Int) float64 {
	dropped := max(x.BitLen()-64, 0)
	return math.Log2(float64(new(big.Int).Rsh(x, uint(dropped)).Uint64())) + float64(dropped)
}

func factorial(n number) (number, error) {
	if !n.IsInt() || n.Sign() < 0 {
		return number{}, errors.New("factorial: want a whole number of 0 or more")
	}
	if n.Cmp(big.NewRat(maxDigits/2, 1)) > 0 {
		return number{}, errTooLarge
	}
	return bounded(new(big.Rat).SetInt(new(big.Int).MulRange(1, n.Num().Int64())), n.rounded)
}
