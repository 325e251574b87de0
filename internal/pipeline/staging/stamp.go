package staging

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/disk"
)

// StampName is the file in a finished directory that says which job made it, and which files that wrote.
const StampName = ".narrow-stamp"

// A Fingerprint tells a file from a short, zeroed or rewritten one without reading all of it.
type Fingerprint struct {
	Size    int64
	Samples string // a digest of 16 samples of 4 KiB, and so of all of a small file
}

// FingerprintOf reads the samples of a file.
func FingerprintOf(fsys fs.FS, path string) (Fingerprint, error) {
	const samples, sampleBytes = 16, 4096
	// Looking first avoids opening a pipe, which could wait for ever.
	info, err := fs.Stat(fsys, path)
	if err != nil {
		return Fingerprint{}, err
	}
	if !info.Mode().IsRegular() {
		return Fingerprint{}, fmt.Errorf("%s is not a regular file", path)
	}
	opened, err := fsys.Open(path)
	if err != nil {
		return Fingerprint{}, err
	}
	defer opened.Close()
	file, ok := opened.(io.ReaderAt)
	if !ok {
		return Fingerprint{}, fmt.Errorf("%s: its file system must give files that have ReadAt", path)
	}
	hash, buffer := sha256.New(), make([]byte, sampleBytes)
	step := max((info.Size()-sampleBytes)/(samples-1), sampleBytes)
	for at := int64(0); at < info.Size(); at += step {
		if _, err := io.CopyBuffer(hash, io.NewSectionReader(file, at, sampleBytes), buffer); err != nil {
			return Fingerprint{}, err
		}
	}
	return Fingerprint{info.Size(), hex.EncodeToString(hash.Sum(nil)[:10])}, nil
}

// A stamp has the job on its first line, and then a line for each file: its size, its samples and its quoted name.
type stamp struct {
	job   string
	files map[string]Fingerprint // by name, with forward slashes
}

// readStamp returns as much of a folder's stamp as there is and can be understood. What it omits counts as not ours.
func readStamp(dir string) stamp {
	text, _ := os.ReadFile(filepath.Join(dir, StampName))
	job, list, _ := strings.Cut(string(text), "\n")
	s := stamp{job: strings.TrimSpace(job), files: map[string]Fingerprint{}}
	for line := range strings.Lines(list) {
		var name string
		var f Fingerprint
		if _, err := fmt.Sscanf(line, "%d %s %q", &f.Size, &f.Samples, &name); err == nil && filepath.IsLocal(name) {
			s.files[name] = f
		}
	}
	return s
}

func (s stamp) names() []string { return slices.Sorted(maps.Keys(s.files)) }

func (s stamp) encode() []byte {
	var text bytes.Buffer
	fmt.Fprintln(&text, s.job)
	for _, name := range s.names() {
		fmt.Fprintln(&text, s.files[name].Size, s.files[name].Samples, strconv.Quote(name))
	}
	return text.Bytes()
}

// checkFile says how a file of the folder differs from what the stamp says was written, or returns nil.
func (s stamp) checkFile(dir, name string) error {
	want, listed := s.files[name]
	if !listed {
		return fmt.Errorf("%q is not in the stamp", name)
	}
	switch got, err := FingerprintOf(disk.FS, filepath.Join(dir, filepath.FromSlash(name))); {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%q is missing", name)
	case err != nil:
		return err
	case got.Size != want.Size:
		return fmt.Errorf("%q has %d bytes, not the %d that were written", name, got.Size, want.Size)
	case got != want:
		return fmt.Errorf("%q has changed since it was written", name)
	}
	return nil
}

// errOtherJob is the error of verify for a folder that is missing, has no stamp, or has that of another job.
var errOtherJob = errors.New("it is not the work of this job")

// verify returns nil if a folder is this job's finished work, with the given files as they were written.
func (a *Area) verify(dir string, files []string) error {
	s := readStamp(dir)
	if s.job != a.Job {
		return errOtherJob
	}
	for _, name := range files {
		if err := s.checkFile(dir, name); err != nil {
			return err
		}
	}
	return nil
}
