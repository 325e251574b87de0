package block_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/tensorfile"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A model gives tensors as they are stored.
type model struct{ *tensorfile.File }

func openModel(t *testing.T, path ...string) model {
	t.Helper()
	f := must(tensorfile.Open(testenv.Shared(t, path...), tensorfile.OpenOptions{Stored: true}))
	t.Cleanup(func() { f.Close() })
	return model{f}
}

func (m model) bytes(name string) []byte { return must(io.ReadAll(must(m.Data(name)))) }

func (m model) weights(name string) []narrow.BF16 { return narrow.Cast[narrow.BF16](m.bytes(name)) }

func (m model) projections() []tensorfile.Tensor {
	return slices.DeleteFunc(m.Tensors(), func(t tensorfile.Tensor) bool { return !strings.HasSuffix(t.Name, "_proj.weight") })
}

// matrix reads the layout of compressed-tensors.
func (m model) matrix(t tensorfile.Tensor, r recipe) *block.Matrix {
	elements := t.Name
	if r.ElementFormat() == e2m1 {
		elements += "_packed"
	}
	matrix := must(block.MatrixOf(m.bytes(elements), m.bytes(t.Name+"_scale"), int(t.Shape[0]), int(t.Shape[1]), r.Scheme, r.Options))
	if r.HasGlobalScale() {
		matrix.Global = block.Global{Op: block.GlobalDivide, Scale: narrow.Cast[float32](m.bytes(t.Name + "_global_scale"))[0]}
	}
	return matrix
}

// A loss adds up the squares of values and of their errors.
type loss struct{ signal, noise float64 }

func (l *loss) add(src []narrow.BF16, m *block.Matrix) *loss {
	for i, got := range decode[float64](m) {
		x := src[i].Float64()
		l.signal, l.noise = l.signal+x*x, l.noise+(x-got)*(x-got)
	}
	return l
}

func (l *loss) snr() float64 { return 10 * math.Log10(l.signal/l.noise) }

var goldenRecipes = map[string]recipe{
	"fp8-dynamic": {block.FP8Channel, block.Options{ScaleFormat: bf16}},
	"fp8-block":   {block.FP8Block, block.Options{ScaleFormat: bf16}},
	"mxfp8":       {Scheme: block.MXFP8},
	"mxfp4":       {Scheme: block.MXFP4},
	"nvfp4":       {Scheme: block.NVFP4},
}

func TestDecodingEqualsCompressedTensors(t *testing.T) {
	projections := openModel(t, "golden", "hf", "bf16").projections()
	for name, r := range goldenRecipes {
		var digests map[string]string
		if err := json.Unmarshal(must(os.ReadFile(testenv.Shared(t, "golden", "dequant", name+".sha256.json"))), &digests); err != nil {
			t.Fatal(err)
		}
		if len(digests) != len(projections) {
			t.Fatalf("%s: %d digests for %d tensors", name, len(digests), len(projections))
		}
		theirs := openModel(t, "golden", "hf", name)
		for _, tensor := range projections {
			values := decode[narrow.BF16](theirs.matrix(tensor, r))
			if got := fmt.Sprintf("%x", sha256.Sum256(narrow.Cast[byte](values))); got != digests[tensor.Name] {
				t.Errorf("%s, %s: the digest is %s, want %s", name, tensor.Name, got, digests[tensor.Name])
			}
		}
	}
}

// compressed-tensors rounds to bf16 on the way, which changes nothing in MX only.
func TestQuantizingMatchesCompressedTensors(t *testing.T) {
	source := openModel(t, "golden", "hf", "bf16")
	for name, r := range goldenRecipes {
		golden := openModel(t, "golden", "hf", name)
		for _, tensor := range source.projections() {
			src, theirs := source.weights(tensor.Name), golden.matrix(tensor, r)
			if r.HasGlobalScale() { // that of a fused group
				r.AbsMax = max(2688/theirs.Global.Scale, must(block.AbsMax(src)))
			}
			ours := quantize(t, src, theirs.Rows, r)
			if got, want := new(loss).add(src, ours).snr(), new(loss).add(src, theirs).snr(); got < want-0.05 {
				t.Errorf("%s, %s: %.3f dB, against %.3f", name, tensor.Name, got, want)
			}
			if !r.HasGlobalScale() && !bytes.Equal(ours.Scales.Bytes(), theirs.Scales.Bytes()) {
				t.Errorf("%s, %s: the scales differ", name, tensor.Name)
			}
			if strings.HasPrefix(name, "mx") && !slices.Equal(decode[float32](ours), decode[float32](theirs)) {
				t.Errorf("%s, %s: the values differ by more than the signs of zeros", name, tensor.Name)
			}
		}
	}
}

func TestSearchGainsOnTrainedWeights(t *testing.T) {
	stories := openModel(t, "public", "weights", "stories260K-bf16")
	snr := func(s block.Scheme, rule block.ScaleRule) float64 {
		var total loss
		for _, tensor := range stories.projections() {
			if src := stories.weights(tensor.Name); s.Fits(tensor.Shape[1]) {
				total.add(src, quantize(t, src, int(tensor.Shape[0]), recipe{s, block.Options{ScaleRule: rule}}))
			}
		}
		t.Logf("%v, %v: %.2f dB", s, rule, total.snr())
		return total.snr()
	}
	if gain := snr(block.NVFP4, block.ScaleSearch) - snr(block.NVFP4, block.ScaleMax); !(gain >= 1.2) {
		t.Errorf("search gains %.2f dB in NVFP4, want at least 1.2", gain)
	}
	// From a model of each rule in numpy.
	for rule, want := range map[block.ScaleRule]float64{block.ScaleFloor: 18.80, block.ScaleEven: 19.11, block.ScaleCeil: 18.81, block.ScaleSearch: 19.14} {
		if got := snr(block.MXFP4, rule); !(math.Abs(got-want) < 0.02) {
			t.Errorf("MXFP4 under %v has %.3f dB, want %.2f", rule, got, want)
		}
	}
}

// fromGGML rearranges blocks of 32, each of which is a scale and then the elements.
func fromGGML(data []byte, s block.Scheme) *block.Matrix {
	elementBytes, scaleBytes := s.Size(1, 32, block.Options{})
	var m block.Matrix
	if err := m.Reset(len(data)/int(elementBytes+scaleBytes), 32, s, block.Options{}); err != nil {
		panic(err)
	}
	for row := range m.Rows {
		data = data[copy(m.Scales.Slice(row, row+1).Bytes(), data):]
		for i, b := range data[:elementBytes] {
			if s == block.Q8_0 {
				m.Elements.SetBits(32*row+i, uint64(b))
			} else {
				m.Elements.SetBits(32*row+i, uint64(b&15))
				m.Elements.SetBits(32*row+i+16, uint64(b>>4))
			}
		}
		data = data[elementBytes:]
	}
	return &m
}

func checkQ8(t *testing.T, x []float32, theirs *block.Matrix) {
	t.Helper()
	ours := quantize(t, x, theirs.Rows, recipe{Scheme: block.Q8_0})
	if !bytes.Equal(ours.Scales.Bytes(), theirs.Scales.Bytes()) || !bytes.Equal(ours.Elements.Bytes(), theirs.Elements.Bytes()) {
		t.Error("the bytes of Q8_0 differ")
	}
}

func TestAgainstGGML(t *testing.T) {
	// The file ends with these tensors of 2048 values, which need no padding.
	data := must(os.ReadFile(testenv.Shared(t, "golden", "gguf", "blocks.gguf")))
	last := func(size int) (tensor []byte) {
		data, tensor = data[:len(data)-size], bytes.Clone(data[len(data)-size:])
		return tensor
	}
	last(8192 + 1152) // NVFP4, which ggml makes without a global scale
	mxValues, mx := narrow.Cast[float32](last(8192)), fromGGML(last(64*17), block.MXFP4)
	q8Values, q8 := narrow.Cast[float32](last(8192)), fromGGML(last(64*34), block.Q8_0)
	last(2 * 4096) // f16 and bf16
	x := narrow.Cast[float32](last(8192))

	if !slices.Equal(decode[float32](mx), mxValues) || !slices.Equal(decode[float32](q8), q8Values) {
		t.Error("the decoded values differ")
	}
	checkQ8(t, x, q8)
	ours := quantize(t, x, mx.Rows, recipe{block.MXFP4, block.Options{ScaleRule: block.ScaleFloor}})
	if !bytes.Equal(ours.Scales.Bytes(), mx.Scales.Bytes()) {
		t.Error("the scales of MXFP4 differ")
	}
	for i, got := range decode[float32](ours) {
		if isTie := got+mxValues[i] == 2*x[i]; got != mxValues[i] && !isTie { // ggml takes ties towards zero
			t.Errorf("value %d, %g, became %g, and in ggml %g", i, x[i], got, mxValues[i])
		}
	}
}

func TestQ8AgainstPython(t *testing.T) {
	const script = `
import sys, gguf, numpy
x = numpy.frombuffer(sys.stdin.buffer.read(), "<f4")
sys.stdout.buffer.write(gguf.quantize(x, gguf.GGMLQuantizationType.Q8_0).tobytes())`
	x := convert[float32](append(awkward(1<<17, -30, 18), normal(1<<17)...))
	python := exec.Command(testenv.Python(t, "gguf"), "-c", script)
	python.Stdin, python.Stderr = bytes.NewReader(narrow.Cast[byte](x)), os.Stderr
	checkQ8(t, x, fromGGML(must(python.Output()), block.Q8_0))
}
