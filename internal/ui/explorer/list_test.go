package explorer

import (
	"slices"
	"strings"
	"testing"
)

func TestCommasInAList(t *testing.T) {
	for text, want := range map[string][]float32{
		"0,31\n-1,24\n0,07":   {0.31, -1.24, 0.07},
		"3\r\n-0,55\r\n1,250": {3, -0.55, 1.25},
		"0,31\t-1,24\n2\t4,5": {0.31, -1.24, 2, 4.5},
		"2,5; 1,5E-03":        {2.5, 0.0015},
		"1,2,3\n4,5":          {1, 2, 3, 4, 5},
		"0.5,1\n2,3":          {0.5, 1, 2, 3},
		"[[1,2],\n [3,4]]":    {1, 2, 3, 4},
		"0, 31\n-1, 24":       {0, 31, -1, 24},
		"1 234 567":           {1, 234, 567},
	} {
		if got, err := readValues(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{
		"0,31\n-1,24", "0,31\r\n-1,24\r\n", "0,31", "[0,31\n-1,24]", "0,31, -1,24", "0,07\n0.5", "1.234,5\n2,5",
		"1,234.5\n0.5", "1,050\n2,000", "1,234\t5", "1,234,567", "1,23,456", "1 234,5\n0,07", "1\u00a0234", "1\u202f234,5",
		`0.5,"1,234.5",2`, `"0,31","-1,24"`,
	} {
		if got, err := readValues(text); err == nil || !strings.Contains(err.Error(), "could be one number or") {
			t.Errorf("%q gives %v, %v; want it refused as ambiguous", text, got, err)
		}
	}
}

// The printouts are those of NumPy 2, torch 2 and JAX.
func TestPrintouts(t *testing.T) {
	for _, text := range []string{
		"[ 0.31 -1.24]", "[[ 0.31]\n [-1.24]]", "matrix([[ 0.31, -1.24]])", "memmap([ 0.31, -1.24], dtype='>f4')",
		"Array([ 0.31, -1.24], dtype=float32, weak_type=True)", "[np.float64(0.31), np.float16(-1.24)]",
		"tensor([ 0.3100, -1.2400], device='cuda:0', dtype=torch.bfloat16,\n       grad_fn=<SelectBackward0>)",
		">>> x = w[0]\n>>> x[:2]\ntensor([ 0.3100, -1.2400])", "In [3]: x[:2]\nOut[3]: array([ 0.31, -1.24])",
		"x = torch.tensor([0.31, -1.24])", "row_1=numpy.array([0.31, -1.24], dtype=numpy.float32)",
	} {
		if got, err := readValues(text); err != nil || !slices.Equal(got, []float32{0.31, -1.24}) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	for _, call := range []string{"np.arange(32)", "np.sqrt(2)", "[np.exp(1), 2]", "torch.Tensor(3, 4)", "np.ndarray(8)", "torch.Size([8, 32])"} {
		if got, err := readValues(call); err == nil {
			t.Errorf("%q gives %v, which are its arguments and not its values", call, got)
		}
	}
}

func TestAShortenedOrIndexedPrintoutIsRefusedWithAdvice(t *testing.T) {
	for _, text := range []string{
		"tensor([ 0.3100, -1.2400,  0.0700,  ..., -0.2600,  4.8000,  1.0000])",
		"[ 0.31 -1.24  0.07 ... -0.26  4.8   1.  ]",
		"array([0., 1., 2., ..., 7., 8., 9.], shape=(4096,))",
		"tensor([[1., 2.],\n        ...,\n        [3., 4.]])",
		"0    0.31\n1   -1.24\n..    ..\n99   4.8",
		"0,31 … 4,8",
		"0    0.31\n1   -1.24\nName: w, dtype: float64",
	} {
		if got, err := readValues(text); err == nil || !strings.Contains(err.Error(), "print(x.tolist())") {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}
