package calculator

import (
	"errors"
	"math"
	"math/big"
)

func power(base, exponent number) (number, error) {
	switch {
	case exponent.is(0):
		return whole(1), nil
	case base.mayBeZero():
		return powerNearZero(base, exponent)
	case base.low.Sign() > 0:
		return positivePower(base, exponent)
	case !exponent.isExact() || exponent.low.Denom().Bit(0) == 0:
		return number{}, errNotReal
	}
	size, err := positivePower(base.negated(), exponent)
	if err != nil || exponent.low.Num().Bit(0) == 0 {
		return size, err
	}
	return size.negated(), nil
}

func powerNearZero(base, exponent number) (number, error) {
	switch positive := exponent.low.Sign() > 0; {
	case base.is(0) && positive:
		return base, nil
	case base.is(0):
		return number{}, errDivisionByZero
	case !positive || !exponent.isWhole():
		return number{}, errMaybeZero
	}
	most, err := positivePower(exactly(base.abs().high), exponent)
	if err != nil {
		return most, err
	}
	return around(new(big.Rat), most.high), nil
}

func positivePower(base, exponent number) (number, error) {
	if base.isExact() && exponent.isExact() {
		degree := exponent.low.Denom()
		if num, den := root(base.low.Num(), degree), root(base.low.Denom(), degree); num != nil && den != nil {
			result, err := wholePower(num, den, exponent.low.Num())
			if err == nil {
				return result, nil
			}
			// Daily interest over years has too many digits, but is of an ordinary size.
			if result, inexactErr := inexactPower(base, exponent); inexactErr == nil {
				return result, nil
			}
			return number{}, err
		}
	}
	return inexactPower(base, exponent)
}

func inexactPower(base, exponent number) (n number, err error) {
	if exponent.isExact() && exponent.low.Cmp(big.NewRat(1, 2)) == 0 {
		return spanning(squareRoot(base.low).low, squareRoot(base.high).high)
	}
	if n, err = ln(base); err == nil {
		n, err = multiply(n, exponent)
	}
	if err != nil {
		return n, err
	}
	return exp(n)
}

func squareRoot(x *big.Rat) number {
	value := toFloat(x, boundBits, big.ToNearestEven)
	middle, _ := value.Sqrt(value).Rat(nil)
	radius, _ := value.SetMantExp(value, 4-boundBits).Rat(nil)
	return around(middle, radius)
}

func wholePower(num, den, exponent *big.Int) (number, error) {
	if exponent.Sign() < 0 {
		num, den = den, num
	}
	times := new(big.Int).Abs(exponent)
	if growth := int64(max(num.BitLen(), den.BitLen()) - 1); growth > 0 && times.Cmp(big.NewInt(maxBits/growth)) > 0 {
		return number{}, errTooLarge
	}
	return spanning(new(big.Rat).SetFrac(new(big.Int).Exp(num, times, nil), new(big.Int).Exp(den, times, nil)))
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
	log := log10(new(big.Rat).SetInt(x)) * (math.Ln10 / math.Ln2) / float64(degree.Int64())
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

func factorial(n number) (number, error) {
	if !n.isWhole() || n.low.Sign() < 0 {
		return number{}, errors.New("factorial: want a whole number of 0 or more")
	}
	if n.low.Cmp(big.NewRat(maxDigits/2, 1)) > 0 {
		return number{}, errTooLarge
	}
	return spanning(new(big.Rat).SetInt(new(big.Int).MulRange(1, n.low.Num().Int64())))
}
