package tensorfile_test

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/tensorfile"
)

const torchFiles = "testdata/pytorch/"

func TestWhatTorchSaved(t *testing.T) {
	var files map[string]map[string]struct {
		DType, Bytes string
		Shape        []int64
	}
	check(t, json.Unmarshal(must(os.ReadFile(torchFiles+"want.json")), &files))
	spelling := strings.NewReplacer("float8_e8m0fnu", "e8m0", "float8_", "", "float4_e2m1fn_x2", "e2m1", "float", "f", "uint", "u", "int", "i", "complex", "c")
	for name, tensors := range files {
		t.Run(name, func(t *testing.T) {
			f := open(t, torchFiles+name, tensorfile.OpenOptions{})
			if f.Container() != "pytorch" || len(f.Tensors()) != len(tensors) {
				t.Errorf("container %s with %v, want %d tensors", f.Container(), f.Tensors(), len(tensors))
			}
			stored := open(t, torchFiles+name, tensorfile.OpenOptions{Stored: true})
			for _, got := range f.Tensors() {
				want := tensors[got.Name]
				dtype, shape := spelling.Replace(want.DType), want.Shape
				switch {
				case dtype == "e2m1":
					shape[1] *= 2
				case dtype == "c32" || strings.HasPrefix(dtype, "bits"):
					dtype, shape = "u8", append(shape, int64(len(want.Bytes)/2/6))
					_, err := tensorfile.Read[float32](f, got.Name)
					wantError(t, err, got.Name, "no type for torch's "+want.DType)
				}
				if data := hex.EncodeToString(bytesOf(stored, got.Name)); got.DType != dtype || !slices.Equal(got.Shape, shape) || data != want.Bytes {
					t.Errorf("%s is %s %v %s, want %s %v %s", got.Name, got.DType, got.Shape, data, dtype, shape, want.Bytes)
				}
			}
		})
	}
}

func TestTorchTrainingRun(t *testing.T) {
	path := must(filepath.Abs(torchFiles + "run.ckpt"))
	t.Chdir(t.TempDir())
	want := []string{
		path + `: the state of the training run is left out: "optimizer_states", "callbacks"`,
		path + `: entries that hold no tensor are left out: "epoch", "args", "trap", "history"`,
	}
	if got := open(t, path, tensorfile.OpenOptions{}).Warnings(); !slices.Equal(got, want) {
		t.Errorf("warnings %q, want %q", got, want)
	}
	stored := open(t, path, tensorfile.OpenOptions{Stored: true})
	if got := bytesOf(stored, "optimizer_states.0.state.0.step"); string(got) != "\x00\x00\x80\x3f" {
		t.Errorf("the optimizer's step is %x, want 1", got)
	}
	if made := must(os.ReadDir(".")); len(made) > 0 {
		t.Errorf("reading made %v", made)
	}
}

func TestTorchRefusals(t *testing.T) {
	for name, says := range map[string]string{
		"sparse.pt":   `tensor "w": it is sparse`,
		"meta.pt":     `tensor "w": it was on the meta device`,
		"qint8.pt":    `tensor "w": it was quantized by torch.ao`,
		"repeated.pt": `tensor "w": with it, the tensors are over the limit of 64 times`,
		"doubled.pt":  "repeats its containers",
	} {
		_, err := tensorfile.Open(torchFiles+name, tensorfile.OpenOptions{})
		wantError(t, err, name, says)
	}
	archive, legacy := string(must(os.ReadFile(torchFiles+"views.bin"))), string(must(os.ReadFile(torchFiles+"views-legacy.bin")))
	wantRefusals(t, "in.pt", options(""), []refusal{
		{"", "empty"},
		{archive[:len(archive)-30], "truncated"},
		{legacy[:len(legacy)-1], "truncated"},
		{legacy[:300], "truncated"},
		{legacy + "x", "trailing bytes"},
		{strings.ReplaceAll(archive, "views/data/0", "views/data/x"), `storage "0": the archive lacks its data`},
		{strings.Replace(archive, "K\x04K\x05K\x06\x87", "K\x05K\x05K\x06\x87", 1), `tensor "base": shape [5 5 6] with strides [30 6 1]`},
		{strings.Replace(archive, "FloatStorage", "OtherStorage", 1), `"OtherStorage"`},
		{strings.ReplaceAll(archive, "_rebuild_tensor_v2", "_rebuild_tensor_v9"), `"_rebuild_tensor_v9"`},
		{strings.ReplaceAll(archive, "torch._utils", "other._utils"), "belongs to no tensor"},
		{string(must(os.ReadFile("testdata/stored.npz"))), "torch.save did not write"},
		{"\x80\x02}q\x00X\x01\x00\x00\x00wq\x01K\x01s.", "pickle that torch.save did not write"},
		{"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
		{"12345678", "not a file that torch.save wrote"},
	})
	wantError(t, tensorfile.CheckCreate("out.pt", []tensorfile.Tensor{tensor("w", "f32", 1)}, tensorfile.CreateOptions{}), "only read; use .safetensors")
}

func TestBinWithAFormatIsRaw(t *testing.T) {
	path := torchFiles + "views.bin"
	content := must(os.ReadFile(path))
	if f := open(t, path, options("e5m2", int64(len(content)))); f.Container() != "raw" || !slices.Equal(bytesOf(f, "data"), content) {
		t.Errorf("container %s, or the bytes differ", f.Container())
	}
	_, err := tensorfile.Open(path, options("e5m2"))
	wantError(t, err, "torch checkpoint", "if no format is given")
}

func TestSFTIsSafetensors(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ae.SFT")
	save(t, path, []tensorfile.Tensor{tensor("w", "f16", 1)}, nil, map[string][]byte{"w": {0, 0x3e}})
	for _, path := range []string{path, filepath.Dir(path), put(t, "ae.safetensors", string(must(os.ReadFile(path))))} {
		wantTensor(t, open(t, path, options("")), "w", "f16", []int64{1}, []float64{1.5})
	}
}

func TestFortranExponents(t *testing.T) {
	for _, text := range []string{
		"  1.50000000D+00 -2.50000000D-01\n  3.00000000D+02  0.00000000D+00\n",
		"x,y\n1.5d0,-.25D0\n3d2,0\n",
		"1,500D+00;-2,5D-01\n3,D+02;0,0D+00\n",
		"1.5 -0.25\n0x12cp0 0d0\n",
	} {
		wantTensor(t, open(t, put(t, "a.txt", text), options("")), "data", "f64", []int64{2, 2}, []float64{1.5, -0.25, 300, 0})
	}
	wantTensor(t, open(t, put(t, "a.txt", "0x1dp0\n"), options("")), "data", "f64", []int64{1, 1}, []float64{29})
	wantRefusals(t, "in.txt", options(""), []refusal{{"1.0 2.0\n3.0 4.5D\n", `"4.5D" is not a number`}, {"1 2\n3 4D1D1\n", `"4D1D1" is not`}})
}
