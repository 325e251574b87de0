package pytorch

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/container"
)

// Package tensorfile compares the files that torch wrote with torch's own values. The ones here are those that
// today's torch does not write.

func read(file []byte) (*Checkpoint, error) {
	return Read(bytes.NewReader(file), int64(len(file)), Options{Scratch: &container.Scratch{Memory: 1 << 30}})
}

const (
	storageOfSix = "(U\x07storagectorch\nByteStorage\nU\x010U\x03cpuK\x06"
	// transposed is the arguments after the storage that make a matrix of 3×2 from one of 2×3.
	transposed = "K\x00K\x03K\x02\x86K\x01K\x03\x86"
	aTensor    = "ctorch._utils\n_rebuild_tensor\n(" + storageOfSix + "tQ" + transposed + "tR"
)

// legacyOf returns a file in the older format, whose one storage has the bytes abcdef.
func legacyOf(value string) []byte {
	return []byte("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\x02M\xe9\x03.\x80\x02}.\x80\x02" + value +
		".\x80\x02]U\x010a.\x06\x00\x00\x00\x00\x00\x00\x00abcdef")
}

func TestOlderSpellings(t *testing.T) {
	for value, want := range map[string]string{
		"ccollections\nOrderedDict\n]](U\x01w" + aTensor + "ea\x85R":                                           "w [3 2] adbecf",
		"}U\x01wctorch.nn.parameter\nParameter\n" + aTensor + "\x88\x86Rs":                                     "w [3 2] adbecf",
		"}U\x01wctorch.nn.parameter\nParameter\n)R(" + aTensor + "NN\x88\x89tbs":                               "w [3 2] adbecf",
		"ctorch._utils\n_rebuild_tensor\n(" + storageOfSix + "U\x011K\x02K\x04\x87tQK\x01K\x03\x85K\x01\x85tR": " [3] def",
	} {
		c, err := read(legacyOf(value))
		if err != nil {
			t.Fatalf("%q: %v", value, err)
		}
		w := c.Tensors[0]
		data, err := io.ReadAll(io.NewSectionReader(w.Data, 0, 100))
		if got := fmt.Sprintf("%s %v %s", w.Name, w.Shape, data); got != want || err != nil {
			t.Errorf("%q: got %q, %v, want %q", value, got, err, want)
		}
	}
}

func TestNumPyArraysAmongTensorsAreNamed(t *testing.T) {
	const array = "cnumpy.core.multiarray\n_reconstruct\n)R"
	c, err := read(legacyOf("}(U\x03net}(U\x01w" + aTensor + "U\x04mean" + array + "uU\x04loss]" + array + "au"))
	if err != nil || fmt.Sprint(c.Others) != "[net.mean loss]" {
		t.Errorf("got %v, %v; want net.mean and loss left out", c, err)
	}
}

func TestSharingTakesLinearTime(t *testing.T) {
	// Each step makes a pair of the last value, or a dictionary with the last value under one long key.
	const doubling, longKey = "q\x01h\x01\x86", "q\x010}h\x00h\x01s"
	key := "T\x00\x00\x10\x00" + strings.Repeat("k", 1<<20) + "q\x000"
	for _, c := range []struct {
		name, value string
		want        error
	}{
		{"many paths to nothing", aTensor + "]" + strings.Repeat(doubling, 900) + "\x86", nil},
		{"a list in itself", "]q\x01(h\x01" + aTensor + "h\x01e", nil},
		{"many paths to a tensor", aTensor + strings.Repeat(doubling, 900), errBudget},
		{"a long name", key + aTensor + strings.Repeat(longKey, 900), errBudget},
		{"deep", aTensor + strings.Repeat("\x85", maxDepth), errDepth},
	} {
		if got, err := read(legacyOf(c.value)); !errors.Is(err, c.want) || err == nil && len(got.Tensors) != 1 {
			t.Errorf("%s: error %v, want %v or else one tensor", c.name, err, c.want)
		}
	}
}

func TestWrongCountOfAStorage(t *testing.T) {
	c, err := read(bytes.Replace(legacyOf(aTensor), []byte(".\x06\x00"), []byte(".\x05\x00"), 1))
	if err == nil {
		_, err = c.Tensors[0].Data.ReadAt(make([]byte, 1), 0)
	}
	if err == nil || !strings.Contains(err.Error(), "counts 5 elements") {
		t.Errorf("error %v, want one about the count", err)
	}
}

func archiveOf(t *testing.T, method uint16, pickle string, storages int) []byte {
	t.Helper()
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	add := func(name, content string) {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: "a/" + name, Method: method})
		if err == nil {
			_, err = io.WriteString(w, content)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	add("data.pkl", pickle)
	for i := range storages {
		add(fmt.Sprint("data/", i), "abcdef")
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestDeflatedPickleCannotGrow(t *testing.T) {
	_, err := read(archiveOf(t, zip.Deflate, strings.Repeat("]", 1<<20)+aTensor+".", 1))
	if err == nil || !strings.Contains(err.Error(), "8 times the size of the file") {
		t.Errorf("error %v, want one about the limit", err)
	}
}

type countingFile struct {
	io.ReaderAt
	reads int
}

func (f *countingFile) ReadAt(p []byte, off int64) (int, error) {
	f.reads++
	return f.ReaderAt.ReadAt(p, off)
}

// A file may be on a server, where each read is a request.
func TestListingTakesFewReads(t *testing.T) {
	archive := archiveOf(t, zip.Store, aTensor+".", 5000)
	file := &countingFile{ReaderAt: bytes.NewReader(archive)}
	if _, err := Read(file, int64(len(archive)), Options{}); err != nil || file.reads > 8 {
		t.Errorf("%d reads, %v", file.reads, err)
	}
}

// FuzzRead requires that each tensor either fails, or has its stated size and the same bytes however it is read.
func FuzzRead(f *testing.F) {
	paths, _ := filepath.Glob("../../../tensorfile/testdata/pytorch/*")
	for _, path := range paths {
		file, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(file)
	}
	f.Add(legacyOf(aTensor))
	f.Fuzz(func(t *testing.T, file []byte) {
		c, err := read(file)
		if err != nil {
			return
		}
		for _, w := range c.Tensors[:min(len(c.Tensors), 50)] {
			size := min(container.Product(w.Shape)*w.ItemSize, 1<<16)
			data, err := io.ReadAll(io.NewSectionReader(w.Data, 0, size))
			if err != nil {
				continue
			}
			tail, err := io.ReadAll(io.NewSectionReader(w.Data, size/3, size-size/3))
			if err != nil || int64(len(data)) != size || !bytes.Equal(tail, data[size/3:]) {
				t.Errorf("%q of shape %v has %d bytes, or another tail: %v", w.Name, w.Shape, len(data), err)
			}
		}
	})
}
