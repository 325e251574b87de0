package mathfn

import "math"

// The activations of neural networks, which are narrow functions.
var (
	Sigmoid  = estimated(sigmoid)
	Softplus = estimated(softplus)
	SiLU     = gated(sigmoid)
	GELU     = gated(func(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 })

	// (1 + tanh(u))/2 is sigmoid(2u), which does not cancel for a negative u.
	GELUTanh = gated(func(x float64) float64 { return sigmoid(2 * math.Sqrt2 / math.SqrtPi * (x + 0.044715*x*x*x)) })
)

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }

// gated returns x times a gate that rises from 0 to 1, and is 1/2 at zero.
func gated(gate func(x float64) float64) *Unary {
	return estimated(func(x float64) float64 {
		switch {
		case math.IsInf(x, -1):
			return math.Copysign(0, -1) // the limit, where the product would be NaN
		case math.Abs(x) < 0x1p-30:
			// x/2 may be a tie. The result is above it, by too little for a float64 to show.
			return x / 2 * (1 + math.Copysign(0x1p-30, x))
		}
		return x * gate(x)
	})
}
