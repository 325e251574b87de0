package calibrate

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/pipeline/staging"
)

// A Folder holds the work of a job that runs the model, in OUT.narrow-calibration/KEY, until the output is complete.
// The key stands for all that the work depends on. So two runs that share a folder write the same bytes to it.
type Folder struct {
	path                string
	isTemporary, resume bool
	codes               *os.File
}

// The files of a folder. Nothing else in one is narrow's to remove.
const (
	textFile   = "text"
	trialsFile = "trials"
	codesFile  = "codes"
	// A layer's state overwrites that of the layer before the last, so that one is always whole.
	evenStateFile, oddStateFile = "state-even", "state-odd"
	tapePrefix                  = "tape-"
)

var (
	keptFiles = []string{textFile, trialsFile, evenStateFile, oddStateFile}
	keyName   = lazy.Regexp(`^[0-9a-f]{20}$`)
)

// OpenFolder makes that of an output, or with no output a temporary one. Only with resume is earlier work used.
func OpenFolder(output, key string, resume bool) (f *Folder, err error) {
	f = &Folder{isTemporary: output == "", resume: resume}
	if f.isTemporary {
		f.path, err = os.MkdirTemp("", "narrow-")
		return f, err
	}
	parent := filepath.Clean(output) + staging.CalibrationSuffix
	f.path = filepath.Join(parent, key)
	const private = 0o700 // it holds the weights and the text
	if err := os.Mkdir(parent, private); errors.Is(err, fs.ErrNotExist) {
		return nil, &fs.PathError{Op: "create", Path: output, Err: errors.Unwrap(err)}
	}
	return f, os.MkdirAll(f.path, private)
}

// Close removes the folder, unless the job has failed and there is something to resume. It returns the error to report.
func (f *Folder) Close(jobErr error) error {
	if f.codes != nil {
		_ = f.codes.Close() // all that matters in it has been synced
	}
	parent := filepath.Dir(f.path)
	hasWork := slices.ContainsFunc(keptFiles, func(name string) bool {
		_, err := os.Stat(filepath.Join(f.path, name))
		return err == nil
	})
	if jobErr != nil && hasWork && !f.isTemporary {
		return &KeptError{jobErr, parent}
	}
	if remove(f.path); f.isTemporary {
		return jobErr
	}
	if jobErr == nil {
		for _, other := range f.others() {
			remove(other)
		}
	}
	_ = os.Remove(parent) // only if it is empty
	return jobErr
}

// others returns the folders of the same output that have another key.
func (f *Folder) others() (paths []string) {
	parent := filepath.Dir(f.path)
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if entry.IsDir() && keyName().MatchString(entry.Name()) && entry.Name() != filepath.Base(f.path) {
			paths = append(paths, filepath.Join(parent, entry.Name()))
		}
	}
	return paths
}

// Warnings tells a run that resumes of the work that it cannot use.
func (f *Folder) Warnings() []warning.Warning {
	if !f.resume || f.isTemporary || len(f.others()) == 0 {
		return nil
	}
	return []warning.Warning{warning.New(warning.StaleWork,
		"%s held work from other options, another text, another state of the input or another version of narrow; it is not used", filepath.Dir(f.path))}
}

// A KeptError is that of a job which has left work to resume.
type KeptError struct {
	Err  error
	Path string
}

func (e *KeptError) Error() string {
	return fmt.Sprintf("%v (the calibration so far is kept in %s, for --resume)", e.Err, e.Path)
}
func (e *KeptError) Unwrap() error { return e.Err }

func remove(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if name := entry.Name(); name == codesFile || slices.Contains(keptFiles, name) || strings.HasPrefix(name, tapePrefix) {
			_ = os.Remove(filepath.Join(folder, name))
		}
	}
	_ = os.Remove(folder) // only if it is empty
}

// openCodes reports whether the file was there, and so may hold an earlier run's.
func (f *Folder) openCodes(size int64) (wasThere bool, err error) {
	if f.codes, err = os.OpenFile(filepath.Join(f.path, codesFile), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return false, err
	}
	if info, err := f.codes.Stat(); err != nil || info.Size() == size {
		return true, err
	}
	// A state must never outlast the codes that it speaks of.
	for _, name := range []string{evenStateFile, oddStateFile} {
		_ = os.Remove(filepath.Join(f.path, name)) // it is seldom there
	}
	return false, errors.Join(f.codes.Truncate(size), atomicfile.SyncFolder(f.path))
}

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// save writes a value, some arrays of known sizes, and a checksum. It does not wait for the disk,
// since the checksum shows a file that was cut off.
func (f *Folder) save(name string, value any, arrays ...[]byte) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(value); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(f.path, name), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := crc32.New(castagnoli())
	for _, part := range append([][]byte{binary.LittleEndian.AppendUint64(nil, uint64(encoded.Len())), encoded.Bytes()}, arrays...) {
		if _, err := io.MultiWriter(file, sum).Write(part); err != nil {
			return err
		}
	}
	_, err = file.Write(sum.Sum(nil))
	return errors.Join(err, file.Close())
}

// load reports whether it has read what save wrote. If not, it may have changed the arrays.
func (f *Folder) load(name string, value any, arrays ...[]byte) bool {
	file, err := os.Open(filepath.Join(f.path, name))
	if err != nil {
		return false
	}
	defer file.Close()
	sum := crc32.New(castagnoli())
	in := io.TeeReader(file, sum)
	var size int64
	var encoded bytes.Buffer
	if !f.resume || binary.Read(in, binary.LittleEndian, &size) != nil {
		return false
	}
	_, err = io.CopyN(&encoded, in, size)
	for _, array := range arrays {
		if err == nil {
			_, err = io.ReadFull(in, array)
		}
	}
	var want uint32
	return err == nil && binary.Read(file, binary.BigEndian, &want) == nil && want == sum.Sum32() && gob.NewDecoder(&encoded).Decode(value) == nil
}

// remember returns what an earlier run has saved under a name, or else works that out and saves it.
func remember[T any](f *Folder, name string, work func() (T, error)) (value T, err error) {
	if f.load(name, &value) {
		return value, nil
	}
	if value, err = work(); err != nil {
		return value, err
	}
	return value, f.save(name, value)
}
