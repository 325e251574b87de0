package cli

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
)

// BenchmarkCompare runs the command on one thread, beside a loop that only reads the two files.
func BenchmarkCompare(b *testing.B) {
	const n = 32 << 20
	r := rand.New(rand.NewPCG(1, 2))
	bf16, fp8 := make([]narrow.BF16, n/32), make([]narrow.E4M3FN, n/32)
	for i := range bf16 {
		bf16[i] = narrow.From[narrow.BF16](r.NormFloat64())
	}
	narrow.Convert(fp8, bf16, narrow.Mode{})
	want := bytes.Repeat(narrow.Cast[byte](bf16), 32)
	one := slices.Clone(want)
	one[n] ^= 1
	files := map[string][]byte{"want.bin": want, "same.bin": want, "one.bin": one, "fp8.bin": bytes.Repeat(narrow.Cast[byte](fp8), 32)}
	b.Chdir(b.TempDir())
	for name, data := range files {
		if err := os.WriteFile(name, data, 0o666); err != nil {
			b.Fatal(err)
		}
	}

	b.Run("read", func(b *testing.B) {
		b.SetBytes(4 * n)
		buffer := make([]byte, mib)
		for b.Loop() {
			for _, name := range []string{"same.bin", "want.bin"} {
				f, err := os.Open(name)
				for err == nil {
					_, err = f.Read(buffer)
				}
				if f.Close(); !errors.Is(err, io.EOF) {
					b.Fatal(err)
				}
			}
		}
	})
	for _, got := range []string{"same.bin --from bf16", "one.bin --from bf16", "fp8.bin --from e4m3fn"} {
		args := strings.Fields("compare " + got + " want.bin --want-from bf16 --ulp 1 -j 1")
		b.Run(strings.TrimSuffix(args[1], ".bin"), func(b *testing.B) {
			b.SetBytes(int64(len(want) + len(files[args[1]])))
			for b.Loop() {
				if status := Run(args, io.Discard, os.Stderr); status != 0 {
					b.Fatalf("status %d", status)
				}
			}
		})
	}
}
