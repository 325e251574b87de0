package tensorfile_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/tensorfile"
)

func ExampleRead() {
	f, err := tensorfile.Open("testdata/dtypes.safetensors", tensorfile.OpenOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()

	fmt.Println(tensorfile.Read[float32](f, "float8_e4m3fn"))
	// Output: [0 0.5 -1 1.5 -3 6] <nil>
}

// A model directory opens as one file. This one is in DeepSeek's FP8, with a scale in another shard than its weight.
func ExampleOpen_directory() {
	model, err := tensorfile.Open("testdata/quantized/deepseek", tensorfile.OpenOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	for _, t := range model.Tensors() {
		fmt.Println(t.Name, t.DType, t.Shape)
	}
	w, err := tensorfile.Read[narrow.BF16](model, "model.layers.0.mlp.down_proj.weight")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(w), "values")
	// Output:
	// model.layers.0.mlp.down_proj.weight fp8-block [130 140]
	// model.norm.weight bf16 [8]
	// model.layers.0.self_attn.o_proj.weight fp8-block [3 257]
	// 18200 values
}

// A scaled tensor can stay quantized, for package block or for a kernel of one's own.
func ExampleReadMatrix() {
	model, err := tensorfile.Open("testdata/quantized/modelopt-nvfp4", tensorfile.OpenOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	w, err := tensorfile.ReadMatrix(model, "model.layers.0.mlp.down_proj.weight")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(w.Scheme(), w.Rows, w.Cols, len(w.Elements.Bytes()), len(w.Scales.Bytes()))

	x, y := make([]float32, w.Cols), make([]float32, w.Rows)
	block.MatVec(y, w, x)
	// Output: nvfp4 9 64 288 36
}

// NumPy saves FP8 as untyped bytes, so the caller names the format.
func ExampleOpen() {
	f, err := tensorfile.Open("testdata/float8_e4m3fn.npy", tensorfile.OpenOptions{Format: narrow.FormatOf[narrow.E4M3FN]()})
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()

	for _, t := range f.Tensors() {
		fmt.Println(t.Name, t.DType, t.Shape, t.Size(), "bytes")
	}
	// Output: data e4m3fn [2 3] 6 bytes
}

func ExampleCreate() {
	save := func(path string, values narrow.Array) error {
		tensors := []tensorfile.Tensor{{Name: "w", Format: values.Format(), Shape: []int64{int64(values.Len())}}}
		w, err := tensorfile.Create(path, tensors, tensorfile.CreateOptions{Metadata: map[string]string{"format": "pt"}})
		if err != nil {
			return err
		}
		defer w.Close() // discards the file unless Commit succeeds

		data, err := w.Data("w")
		if err != nil {
			return err
		}
		if _, err := data.WriteAt(values.Bytes(), 0); err != nil {
			return err
		}
		return w.Commit()
	}

	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	fp4 := narrow.NewArray(narrow.FormatOf[narrow.E2M1](), 4)
	narrow.Pack(fp4, []float32{0.4, 1, -2.7, 6}, narrow.Mode{})
	fmt.Println(save(filepath.Join(dir, "fp4.safetensors"), fp4))
	// Output: <nil>
}

func ExampleCheckCreate() {
	threeFP4 := []tensorfile.Tensor{{Name: "w", Format: narrow.FormatOf[narrow.E2M1](), Shape: []int64{3}}}
	fmt.Println(tensorfile.CheckCreate("w.safetensors", threeFP4, tensorfile.CreateOptions{}))
	fmt.Println(tensorfile.CheckCreate("w.npy", threeFP4, tensorfile.CreateOptions{}))
	// Output:
	// w.safetensors: tensor "w": 3 elements of F4 do not fill a whole number of bytes, as safetensors requires; use .npy, .npz, .csv, .tsv, .txt, .bin or .raw
	// <nil>
}
