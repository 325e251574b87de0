// Shaders multiplies one quantized matrix by the transpose of another with package block,
// so that there is something to compare matmul_fp8.comp with.
//
//	go run ./examples/shaders CHECKPOINT A B OUT
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/tensorfile"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 5 {
		log.Fatal("usage: go run ./examples/shaders CHECKPOINT A B OUT")
	}
	if err := multiply(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

func multiply(checkpoint, aName, bName, out string) error {
	file, err := tensorfile.Open(checkpoint, tensorfile.OpenOptions{})
	if err != nil {
		return err
	}
	defer file.Close()
	a, err := tensorfile.ReadMatrix(file, aName)
	if err != nil {
		return err
	}
	b, err := tensorfile.ReadMatrix(file, bName)
	if err != nil {
		return err
	}
	if a.Cols != b.Cols {
		return fmt.Errorf("%s has %d columns, but %s has %d", aName, a.Cols, bName, b.Cols)
	}

	values, product := make([]float32, a.Rows*a.Cols), make([]float32, a.Rows*b.Rows)
	block.Dequantize(values, a)
	for row := range a.Rows {
		block.MatVec(product[row*b.Rows:][:b.Rows], b, values[row*a.Cols:][:a.Cols])
	}
	return save(out, product, a.Rows, b.Rows)
}

func save(path string, values []float32, rows, cols int) error {
	tensor := tensorfile.Tensor{Name: "product", Format: narrow.FormatOf[float32](), Shape: []int64{int64(rows), int64(cols)}}
	w, err := tensorfile.Create(path, []tensorfile.Tensor{tensor}, tensorfile.CreateOptions{})
	if err != nil {
		return err
	}
	defer w.Close()
	data, err := w.Data(tensor.Name)
	if err != nil {
		return err
	}
	if _, err := data.WriteAt(narrow.Cast[byte](values), 0); err != nil {
		return err
	}
	return w.Commit()
}
