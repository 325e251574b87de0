package calibrate

import (
	"os"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
)

// A tape keeps the inputs of a branch's last layer until that is solved. They are several times the size of a stream,
// so they go to a file.
type tape struct {
	file   *os.File
	buffer []float32
}

func (f *Folder) newTape() (*tape, error) {
	file, err := os.CreateTemp(f.path, tapePrefix)
	if err == nil {
		_ = os.Remove(file.Name()) // where that works on an open file, not even a kill leaves it behind
	}
	return &tape{file: file}, err
}

func (t *tape) close() {
	_ = t.file.Close()
	_ = os.Remove(t.file.Name())
}

func offsetOf(token, width int) int64 { return 4 * int64(token) * int64(width) }

func (t *tape) write(from int, rows gemm.View) error {
	dense := gemm.Resize(&t.buffer, rows.Rows, rows.Cols)
	gemm.Copy(dense, rows)
	_, err := t.file.WriteAt(narrow.Cast[byte](dense.Data), offsetOf(from, rows.Cols))
	return err
}

func (t *tape) read(from, to, width int) (gemm.View, error) {
	rows := gemm.Resize(&t.buffer, to-from, width)
	_, err := t.file.ReadAt(narrow.Cast[byte](rows.Data), offsetOf(from, width))
	return rows, err
}
