package npz

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/container"
)

// FuzzRead requires that a member either fails, or has its stated size and begins with its head.
func FuzzRead(f *testing.F) {
	for _, deflate := range []bool{false, true} {
		var archive bytes.Buffer
		w := NewWriter(&archive, deflate)
		for _, name := range []string{"a", "b/c"} {
			if err := w.Add(name, strings.NewReader(strings.Repeat(name, 20))); err != nil {
				f.Fatal(err)
			}
		}
		if err := w.Close(); err != nil {
			f.Fatal(err)
		}
		f.Add(archive.Bytes())
	}
	f.Fuzz(func(t *testing.T, archive []byte) {
		scratch := &container.Scratch{Memory: container.ScratchMemory}
		defer scratch.Close()
		members, _, _ := Read(bytes.NewReader(archive), int64(len(archive)), scratch)
		for _, m := range members {
			data, err := io.ReadAll(io.NewSectionReader(m.Data, 0, m.Size))
			if err != nil {
				continue
			}
			head, err := io.ReadAll(io.NewSectionReader(m.Head, 0, min(m.Size, headSize)))
			if err != nil || int64(len(data)) != m.Size || !bytes.HasPrefix(data, head) {
				t.Errorf("%q of %d bytes: data %q, head %q, %v", m.Name, m.Size, data, head, err)
			}
		}
	})
}
