package vec_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathnames"
	"github.com/narrowfloat/narrow/nmath"
	"github.com/narrowfloat/narrow/vec"
)

// This file lets a test call the scalar and the slice form of any function, by name and on codes.

type forms struct{ scalar, slice any }

func formsForAnyType[T narrow.Float]() map[string]forms {
	return map[string]forms{
		"add":            {nmath.Add[T], vec.Add[T]},
		"sub":            {nmath.Sub[T], vec.Sub[T]},
		"mul":            {nmath.Mul[T], vec.Mul[T]},
		"div":            {nmath.Div[T], vec.Div[T]},
		"recip":          {nmath.Recip[T], vec.Recip[T]},
		"sqrt":           {nmath.Sqrt[T], vec.Sqrt[T]},
		"fma":            {nmath.FMA[T], vec.FMA[T]},
		"mad":            {nmath.FMA[T], vec.FMA[T]},
		"fdim":           {nmath.Dim[T], vec.Dim[T]},
		"fmod":           {nmath.Mod[T], vec.Mod[T]},
		"remainder":      {nmath.Remainder[T], vec.Remainder[T]},
		"remquo":         {nmath.Remquo[T], vec.Remquo[T]},
		"fmin":           {nmath.Fmin[T], vec.Fmin[T]},
		"fmax":           {nmath.Fmax[T], vec.Fmax[T]},
		"minmag":         {nmath.MinMag[T], vec.MinMag[T]},
		"maxmag":         {nmath.MaxMag[T], vec.MaxMag[T]},
		"ceil":           {nmath.Ceil[T], vec.Ceil[T]},
		"floor":          {nmath.Floor[T], vec.Floor[T]},
		"trunc":          {nmath.Trunc[T], vec.Trunc[T]},
		"round":          {nmath.Round[T], vec.Round[T]},
		"rint":           {nmath.RoundToEven[T], vec.RoundToEven[T]},
		"fract":          {nmath.Fract[T], vec.Fract[T]},
		"frexp":          {nmath.Frexp[T], vec.Frexp[T]},
		"logb":           {nmath.Logb[T], vec.Logb[T]},
		"ilogb":          {nmath.Ilogb[T], vec.Ilogb[T]},
		"ldexp":          {nmath.Ldexp[T], vec.Ldexp[T]},
		"nextafter":      {nmath.Nextafter[T], vec.Nextafter[T]},
		"fabs":           {nmath.Abs[T], vec.Abs[T]},
		"neg":            {nmath.Neg[T], vec.Neg[T]},
		"copysign":       {nmath.Copysign[T], vec.Copysign[T]},
		"nan":            {nmath.NaN[T], vec.NaN[T]},
		"isnan":          {nmath.IsNaN[T], vec.IsNaN[T]},
		"isinf":          {nmath.IsInf[T], vec.IsInf[T]},
		"isfinite":       {nmath.IsFinite[T], vec.IsFinite[T]},
		"isnormal":       {nmath.IsNormal[T], vec.IsNormal[T]},
		"issubnormal":    {nmath.IsSubnormal[T], vec.IsSubnormal[T]},
		"iszero":         {nmath.IsZero[T], vec.IsZero[T]},
		"signbit":        {nmath.Signbit[T], vec.Signbit[T]},
		"isequal":        {nmath.Equal[T], vec.Equal[T]},
		"isnotequal":     {nmath.NotEqual[T], vec.NotEqual[T]},
		"isless":         {nmath.Less[T], vec.Less[T]},
		"islessequal":    {nmath.LessEqual[T], vec.LessEqual[T]},
		"isgreater":      {nmath.Greater[T], vec.Greater[T]},
		"isgreaterequal": {nmath.GreaterEqual[T], vec.GreaterEqual[T]},
		"islessgreater":  {nmath.LessGreater[T], vec.LessGreater[T]},
		"isordered":      {nmath.Ordered[T], vec.Ordered[T]},
		"isunordered":    {nmath.Unordered[T], vec.Unordered[T]},
		"totalorder":     {nmath.Compare[T], vec.Compare[T]},
		"modf": { // OpenCL has the fraction first
			func(x T) (T, T) { whole, fraction := nmath.Modf(x); return fraction, whole },
			func(fraction, whole, src []T) { vec.Modf(whole, fraction, src) },
		},
	}
}

func formsForNarrowType[T narrow.Small]() map[string]forms {
	all := map[string]forms{
		"acos":     {nmath.Acos[T], vec.Acos[T]},
		"acosh":    {nmath.Acosh[T], vec.Acosh[T]},
		"acospi":   {nmath.Acospi[T], vec.Acospi[T]},
		"asin":     {nmath.Asin[T], vec.Asin[T]},
		"asinh":    {nmath.Asinh[T], vec.Asinh[T]},
		"asinpi":   {nmath.Asinpi[T], vec.Asinpi[T]},
		"atan":     {nmath.Atan[T], vec.Atan[T]},
		"atanh":    {nmath.Atanh[T], vec.Atanh[T]},
		"atanpi":   {nmath.Atanpi[T], vec.Atanpi[T]},
		"atan2":    {nmath.Atan2[T], vec.Atan2[T]},
		"atan2pi":  {nmath.Atan2pi[T], vec.Atan2pi[T]},
		"cbrt":     {nmath.Cbrt[T], vec.Cbrt[T]},
		"cos":      {nmath.Cos[T], vec.Cos[T]},
		"cosh":     {nmath.Cosh[T], vec.Cosh[T]},
		"cospi":    {nmath.Cospi[T], vec.Cospi[T]},
		"erf":      {nmath.Erf[T], vec.Erf[T]},
		"erfc":     {nmath.Erfc[T], vec.Erfc[T]},
		"exp":      {nmath.Exp[T], vec.Exp[T]},
		"exp2":     {nmath.Exp2[T], vec.Exp2[T]},
		"exp10":    {nmath.Exp10[T], vec.Exp10[T]},
		"expm1":    {nmath.Expm1[T], vec.Expm1[T]},
		"hypot":    {nmath.Hypot[T], vec.Hypot[T]},
		"lgamma":   {nmath.Lgamma[T], vec.Lgamma[T]},
		"log":      {nmath.Log[T], vec.Log[T]},
		"log2":     {nmath.Log2[T], vec.Log2[T]},
		"log10":    {nmath.Log10[T], vec.Log10[T]},
		"log1p":    {nmath.Log1p[T], vec.Log1p[T]},
		"pow":      {nmath.Pow[T], vec.Pow[T]},
		"pown":     {nmath.Pown[T], vec.Pown[T]},
		"powr":     {nmath.Powr[T], vec.Powr[T]},
		"rootn":    {nmath.Rootn[T], vec.Rootn[T]},
		"rsqrt":    {nmath.Rsqrt[T], vec.Rsqrt[T]},
		"sin":      {nmath.Sin[T], vec.Sin[T]},
		"sincos":   {nmath.Sincos[T], vec.Sincos[T]},
		"sinh":     {nmath.Sinh[T], vec.Sinh[T]},
		"sinpi":    {nmath.Sinpi[T], vec.Sinpi[T]},
		"tan":      {nmath.Tan[T], vec.Tan[T]},
		"tanh":     {nmath.Tanh[T], vec.Tanh[T]},
		"tanpi":    {nmath.Tanpi[T], vec.Tanpi[T]},
		"tgamma":   {nmath.Gamma[T], vec.Gamma[T]},
		"lgamma_r": {nmath.LgammaR[T], vec.LgammaR[T]},

		"sigmoid":   {nmath.Sigmoid[T], vec.Sigmoid[T]},
		"silu":      {nmath.SiLU[T], vec.SiLU[T]},
		"gelu":      {nmath.GELU[T], vec.GELU[T]},
		"gelu_tanh": {nmath.GELUTanh[T], vec.GELUTanh[T]},
		"softplus":  {nmath.Softplus[T], vec.Softplus[T]},
	}
	maps.Copy(all, formsForAnyType[T]())
	return all
}

// A goType has the functions of one type.
type goType struct {
	forms    map[string]forms
	onScalar func(function any, a mathnames.Arguments) mathnames.Results
	slice    func(of reflect.Type, values []uint64) any
	values   func(slice any) []uint64
}

var goTypes = map[narrow.Format]goType{}

func addType[T narrow.Float](all map[string]forms) {
	goTypes[narrow.FormatOf[T]()] = goType{all, callScalar[T], toSlice[T], fromSlice[T]}
}

func addNarrowType[T narrow.Small]() { addType[T](formsForNarrowType[T]()) }

func init() {
	addNarrowType[narrow.F16]()
	addNarrowType[narrow.BF16]()
	addNarrowType[narrow.E4M3FN]()
	addNarrowType[narrow.E5M2]()
	addNarrowType[narrow.E4M3FNUZ]()
	addNarrowType[narrow.E5M2FNUZ]()
	addNarrowType[narrow.E8M0]()
	addNarrowType[narrow.E2M3]()
	addNarrowType[narrow.E3M2]()
	addNarrowType[narrow.E2M1]()
	addType[float32](formsForAnyType[float32]())
	addType[float64](formsForAnyType[float64]())
}

func callScalar[T narrow.Float](function any, a mathnames.Arguments) mathnames.Results {
	x, y, z := narrow.FromBits[T](a[0]), narrow.FromBits[T](a[1]), narrow.FromBits[T](a[2])
	withInt := func(first T, second int) mathnames.Results {
		return mathnames.Results{narrow.Bits(first), uint64(second)}
	}
	switch f := function.(type) {
	case func(T) T:
		return withInt(f(x), 0)
	case func(T, T) T:
		return withInt(f(x, y), 0)
	case func(T, T, T) T:
		return withInt(f(x, y, z), 0)
	case func(T, int) T:
		return withInt(f(x, int(a[1])), 0)
	case func(uint64) T:
		return withInt(f(a[0]), 0)
	case func(T) (T, int):
		return withInt(f(x))
	case func(T, T) (T, int):
		return withInt(f(x, y))
	case func(T) (T, T):
		first, second := f(x)
		return mathnames.Results{narrow.Bits(first), narrow.Bits(second)}
	case func(T) int:
		return mathnames.Results{uint64(f(x))}
	case func(T, T) int:
		return mathnames.Results{uint64(f(x, y))}
	case func(T) bool:
		return mathnames.Results{truth(f(x))}
	case func(T, T) bool:
		return mathnames.Results{truth(f(x, y))}
	}
	panic(fmt.Sprintf("no way to call a %T", function))
}

func truth(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}

func mapped[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, x := range from {
		to[i] = convert(x)
	}
	return to
}

func toSlice[T narrow.Float](of reflect.Type, values []uint64) any {
	switch of.Elem().Kind() {
	case reflect.Bool:
		return mapped(values, func(v uint64) bool { return v%2 == 1 })
	case reflect.Int32:
		return mapped(values, func(v uint64) int32 { return int32(v) })
	case reflect.Uint64:
		return slices.Clone(values)
	}
	return mapped(values, narrow.FromBits[T])
}

func fromSlice[T narrow.Float](slice any) []uint64 {
	switch s := slice.(type) {
	case []bool:
		return mapped(s, truth)
	case []uint64:
		return slices.Clone(s)
	case []int32:
		return mapped(s, func(n int32) uint64 { return uint64(n) })
	}
	return mapped(slice.([]T), narrow.Bits[T])
}

func oneByOne(fn mathnames.Function, cases columns, eval func(mathnames.Arguments) mathnames.Results) columns {
	results := mapped(fn.Results, func(mathnames.Operand) []uint64 { return make([]uint64, len(cases[0])) })
	for i := range cases[0] {
		var a mathnames.Arguments
		for position, column := range cases {
			a[position] = column[i]
		}
		r := eval(a)
		for position, column := range results {
			column[i] = r[position]
		}
	}
	return results
}

func (g goType) onScalars(fn mathnames.Function, cases columns) columns {
	function := g.forms[fn.Name].scalar
	return oneByOne(fn, cases, func(a mathnames.Arguments) mathnames.Results { return g.onScalar(function, a) })
}

// A sliceCall is a function of package vec, with its destinations and then its sources.
type sliceCall struct {
	goType
	function reflect.Value
	slices   []reflect.Value
	results  int
}

func (g goType) prepare(fn mathnames.Function, cases columns) sliceCall {
	c := sliceCall{goType: g, function: reflect.ValueOf(g.forms[fn.Name].slice), results: len(fn.Results)}
	rubbish := slices.Repeat([]uint64{0x5555555555555555}, len(cases[0]))
	for i, values := range append(slices.Repeat(columns{rubbish}, c.results), cases...) {
		c.slices = append(c.slices, reflect.ValueOf(g.slice(c.function.Type().In(i), values)))
	}
	return c
}

func (c sliceCall) run() columns {
	c.function.Call(c.slices)
	return mapped(c.slices[:c.results], func(v reflect.Value) []uint64 { return c.values(v.Interface()) })
}
