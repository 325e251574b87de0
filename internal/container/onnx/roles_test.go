package onnx

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// nodes returns the fields of a graph or a function, from text such as "y = MatMul x,w; z = com.microsoft:Gelu y".
// A word such as to=7 after the inputs is an attribute.
func nodes(field int, text string) (fields []any) {
	for line := range strings.SplitSeq(text, ";") {
		words := strings.Fields(line)
		op, more := words[2], []any{}
		if domain, name, isForeign := strings.Cut(op, ":"); isForeign {
			op, more = name, []any{7, domain}
		}
		for _, attribute := range words[4:] {
			name, number, _ := strings.Cut(attribute, "=")
			more = append(more, 5, proto(1, name, 3, int(number[0]-'0')))
		}
		fields = append(fields, field, operator(op, words[3], words[0], more...))
	}
	return fields
}

// around adds to a graph the matrices w and v, the scalar zero, and the output y.
func around(graph ...any) []byte {
	return model(append(graph, 5, weight("w", 9, sixteen), 5, weight("v", 9, sixteen), 5, proto(2, 7, 8, "zero", 9, "00000000"), 12, proto(1, "y"))...)
}

func roleOfW(t *testing.T, file []byte) Role {
	t.Helper()
	m := mustParse(t, file)
	return m.Tensors[slices.IndexFunc(m.Tensors, func(t *Tensor) bool { return t.Name == "w" })].Role
}

func TestRoles(t *testing.T) {
	for want, graphs := range map[Role][]string{
		Weight: {
			"y = MatMul x,w",
			"y = MatMul w,x",
			"y = Gemm x,w,v",
			"y = Einsum x,w",
			"a = Conv x,w,v; y = Max a,b",
			"y = LSTM x,v,w",
			"y = com.microsoft:Attention x,w,v",
			"a = Cast w to=1; b = Transpose a; c = Concat v,b; y = MatMul x,c",
			"s = Shape w; y = MatMul x,w",
			"y = Gather w,ids",
			"a = Gather w,ids; y = Add a,x",
			"a = Gather w,ids; y = LayerNormalization a,v",
			"a = Gather w,ids; b = Transpose w; y = MatMul a,b",
			"a = Gather w,zero; y = MatMul x,a",
			// An angle comes only from the last layer before it, and Snake's sine is an activation.
			"a = MatMul x,w; b = MatMul a,v; y = Sin b",
			"a = MatMul x,w; b = Relu a; y = Cos b",
			"a = Conv x,w; b = Mul a,v; c = Sin b; d = Pow c,zero; y = Add a,d",
		},
		Unused: {"y = Relu x", "a = Cast w to=1", "y = Shape w"},
		NoWeight: {
			"y = Add x,w",
			"y = Mul x,w",
			"y = Identity w",
			"y = Gemm x,v,w",
			"y = Conv w,v",
			"y = LSTM x,v,v,w",
			"y = GridSample x,w",
			"y = other.domain:MatMul x,w",
			"a = Slice w,s,e; y = Add x,a",
			"a = Gather w,zero; y = Add x,a",
			"a = Gather w,ids axis=1; y = Add x,a",
			"a = Gather w,ids; y = Resize x,,a",
			"a = Gather w,ids; b = Cast a to=7; y = Reshape x,b",
			"a = MatMul x,w; y = Add a,w",
		},
		Angle: {
			"a = MatMul w,x; y = Cos a",
			"a = Mul x,w; y = Sin a",
			"a = Expand w,s; b = MatMul a,x; c = Transpose b; d = Concat c,c; y = Cos d",
			"a = Einsum x,w; b = Mul a,v; y = Sin b",
			"a = Gather w,ids; y = Sin a",
			"a = Conv x,w; b = CumSum a,zero; c = Resize b,,s; y = Sin c",
			"y = MatMul x,w; a = MatMul p,w; b = Sin a",
		},
		Rotation: {
			"y = RotaryEmbedding x,w,v,ids",
			"y = com.microsoft:RotaryEmbedding x,ids,v,w",
			"a = Gather w,ids; y = RotaryEmbedding x,a,v",
			"c = Gather v,ids; s = Gather w,ids; u = Unsqueeze s; a = Mul x,c; b = Mul r,u; y = Add a,b",
		},
	} {
		for _, text := range graphs {
			if got := roleOfW(t, around(nodes(1, text)...)); got != want {
				t.Errorf("%s: got role %d, want %d", text, got, want)
			}
		}
	}
}

func TestRolesCrossSubgraphsAndFunctions(t *testing.T) {
	branch := func(text string, more ...any) []any {
		body := proto(slices.Concat(nodes(1, text), []any{12, proto(1, "r")}, more)...)
		return []any{1, operator("If", "flag", "a", 5, proto(6, body))}
	}
	function := func(text string) []byte {
		return proto(25, proto(append(nodes(7, text), 1, "F", 10, "local", 4, "p", 4, "q", 5, "r")...))
	}
	call := nodes(1, "a = local:F x,w; y = Relu a")
	for name, c := range map[string]struct {
		file []byte
		want Role
	}{
		"used in a branch":      {around(branch("r = MatMul x,w")...), Weight},
		"chosen by a branch":    {around(append(branch("r = Identity w"), nodes(1, "b = MatMul a,x; y = Cos b")...)...), Angle},
		"hidden by an input":    {around(append(branch("r = Add x,w", 11, proto(1, "w"), 11, proto(1, "c")), nodes(1, "y = MatMul x,w")...)...), Weight},
		"multiplied in a call":  {append(around(call...), function("r = MatMul p,q")...), Weight},
		"added in a call":       {append(around(call...), function("r = Add p,q")...), NoWeight},
		"an angle after a call": {append(around(nodes(1, "a = local:F x,w; y = Sin a")...), function("r = Mul p,q")...), Angle},
		"a call of itself":      {append(around(call...), function("r = local:F q,p")...), Unused},
	} {
		if got := roleOfW(t, c.file); got != c.want {
			t.Errorf("%s: got role %d, want %d", name, got, c.want)
		}
	}
}

// Each value here feeds the next one twice, so that there are 2^10000 paths from the weight to the sine.
func TestRolesFollowEachValueOnce(t *testing.T) {
	const depth = 10_000
	var text strings.Builder
	text.WriteString("a0 = MatMul x,w")
	for i := range depth {
		fmt.Fprintf(&text, "; a%d = Add a%d,a%[2]d", i+1, i)
	}
	fmt.Fprintf(&text, "; y = Sin a%d", depth)
	if got := roleOfW(t, around(nodes(1, text.String())...)); got != Angle {
		t.Errorf("got role %d", got)
	}
}
