package container

import (
	"encoding/binary"
	"io"
	"strings"
)

// A Kind is a sort of file that people take for a tensor file. Its text
// completes the sentence "this is ...".
type Kind string

// The kinds that Identify knows.
const (
	Unknown     Kind = ""
	Safetensors Kind = "a safetensors file; give it the extension .safetensors"
	NPY         Kind = "a NumPy array; give it the extension .npy"
	GGUF        Kind = "a GGUF file; give it the extension .gguf"
	LFSPointer  Kind = "a Git LFS pointer, not the data; fetch that with `git lfs pull`"
	HTML        Kind = "an HTML page, probably from a failed download"
	Pickle      Kind = "a Python pickle that torch.save did not write"
	PyTorch     Kind = "a torch checkpoint; it is read under the extension .pt, or as .bin if no format is given"
	Zip         Kind = "a zip archive; name an npz .npz and a torch checkpoint .pt, and save a spreadsheet as CSV"
	Gzip        Kind = "a gzip file; decompress it first"
)

// Identify tells what a file of the given size is from its signature.
// A file that cannot be read is Unknown.
func Identify(r io.ReaderAt, size int64) Kind {
	buf := make([]byte, 256)
	n, _ := r.ReadAt(buf, 0)
	head := string(buf[:n])
	text := strings.ToLower(skipBlank(head))
	switch {
	case n > 8 && binary.LittleEndian.Uint64(buf) <= MaxHeader && opensObject(head[8:]):
		return Safetensors
	case strings.HasPrefix(head, "\x93NUMPY"):
		return NPY
	case strings.HasPrefix(head, "GGUF"):
		return GGUF
	case isPyTorch(head):
		return PyTorch
	case strings.HasPrefix(head, "PK\x03\x04"):
		return Zip
	case strings.HasPrefix(head, "\x1f\x8b\x08\x00"), strings.HasPrefix(head, "\x1f\x8b\x08\x08"):
		return Gzip
	case strings.HasPrefix(text, "version https://git-lfs"):
		return LFSPointer
	case strings.HasPrefix(text, "<!doctype html"), strings.HasPrefix(text, "<html"):
		return HTML
	case isPickle(r, size, head):
		return Pickle
	}
	return Unknown
}

func skipBlank(text string) string {
	return strings.TrimLeft(strings.TrimPrefix(text, BOM), " \t\r\n")
}

func opensObject(text string) bool {
	rest, ok := strings.CutPrefix(skipBlank(text), "{")
	return ok && strings.HasPrefix(skipBlank(rest), `"`)
}

// isPyTorch knows the older format by its magic number, and the zip archive by its first member.
// An archive that has been packed anew may start with another.
func isPyTorch(head string) bool {
	const magic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
	return startsPickle(head) && strings.Contains(head, magic) || strings.HasPrefix(head, "PK\x03\x04") && strings.Contains(head, "/data.pkl")
}

func startsPickle(head string) bool {
	return len(head) >= 3 && head[0] == 0x80 && head[1] >= 2 && head[1] <= 5
}

// isPickle asks for more than the protocol mark, whose two bytes often begin raw data.
func isPickle(r io.ReaderAt, size int64, head string) bool {
	const (
		firstOpcodes = "\x95}](c" // frame, dict, list, mark, global
		stopOpcode   = '.'
	)
	if !startsPickle(head) {
		return false
	}
	var last [1]byte
	n, _ := r.ReadAt(last[:], size-1)
	return n == 1 && last[0] == stopOpcode && strings.IndexByte(firstOpcodes, head[2]) >= 0
}
