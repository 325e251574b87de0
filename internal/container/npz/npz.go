// Package npz reads and writes NumPy's .npz files, which are zip archives of .npy files.
package npz

import (
	"archive/zip"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"strings"

	"github.com/narrowfloat/narrow/internal/container"
)

const (
	suffix = ".npy"

	// maxRatio is the most that deflate can shrink data by.
	maxRatio = 1032

	// headSize is room for the header of an array of the highest rank, twice over.
	headSize = 4096
)

// A Member is an npy file in an archive.
type Member struct {
	Name string // without ".npy"
	Size int64

	// Head serves the file's first bytes, unchecked. Data serves all of it: its first read
	// verifies the checksum, and inflates the member if it is deflated.
	Head, Data io.ReaderAt
}

// Read lists the members of an archive, and the names of the files in it that are not arrays.
func Read(file io.ReaderAt, size int64, scratch *container.Scratch) (members []Member, others []string, err error) {
	archive, err := zip.NewReader(file, size)
	switch {
	case errors.Is(err, zip.ErrFormat):
		return nil, nil, errors.New("truncated, or not an npz file: it does not end with the directory of a zip archive")
	case err != nil && !errors.Is(err, zip.ErrInsecurePath): // a name is never used as a path
		return nil, nil, err
	case len(archive.File) > container.MaxTensors:
		return nil, nil, fmt.Errorf("%d members are over the limit of %d", len(archive.File), container.MaxTensors)
	}
	seen, unclaimed := map[string]bool{}, uint64(size)
	for _, f := range archive.File {
		name, isArray := strings.CutSuffix(f.Name, suffix)
		switch {
		case path.Base(f.Name) == "data.pkl":
			return nil, nil, errors.New("this is " + string(container.PyTorch))
		case strings.HasSuffix(f.Name, "/"), strings.HasPrefix(f.Name, "__MACOSX/"):
			continue
		case !isArray:
			others = append(others, f.Name)
			continue
		}
		if err := check(f, unclaimed, seen[name]); err != nil {
			return nil, nil, fmt.Errorf("member %s: %w", container.Quote(f.Name), err)
		}
		seen[name], unclaimed = true, unclaimed-f.CompressedSize64
		members = append(members, Member{name, int64(f.UncompressedSize64), head{f}, data(file, f, scratch)})
	}
	if len(members) == 0 && len(others) > 0 {
		return nil, nil, errors.New("this is a zip archive with no .npy file in it")
	}
	return members, others, nil
}

func check(f *zip.File, unclaimed uint64, repeated bool) error {
	const encrypted = 1
	switch stored, size := f.CompressedSize64, f.UncompressedSize64; {
	case repeated:
		return errors.New("duplicate name")
	case f.Flags&encrypted != 0:
		return errors.New("it is encrypted")
	case f.Method != zip.Store && f.Method != zip.Deflate:
		return fmt.Errorf("compression method %d is not supported; stored and deflated members are", f.Method)
	case stored > unclaimed:
		return fmt.Errorf("it claims %d bytes, but the archive has only %d left", stored, unclaimed)
	case f.Method == zip.Store && size != stored, size/maxRatio > stored, size > math.MaxInt64:
		return fmt.Errorf("it claims to hold %d bytes, which its %d cannot", size, stored)
	}
	return nil
}

// A head keeps nothing between reads, so that an archive of many members takes little memory.
type head struct{ file *zip.File }

func (h head) ReadAt(p []byte, off int64) (int, error) {
	if off > headSize-int64(len(p)) {
		return 0, fmt.Errorf("its header is over the limit of %d bytes", headSize)
	}
	r, err := h.file.Open()
	if err != nil {
		return 0, explain(err)
	}
	defer r.Close()
	text, err := io.ReadAll(io.LimitReader(r, off+int64(len(p))))
	n := copy(p, text[min(off, int64(len(text))):])
	if err == nil && n < len(p) {
		return n, io.EOF
	}
	return n, explain(err)
}

func data(file io.ReaderAt, f *zip.File, scratch *container.Scratch) io.ReaderAt {
	open := func() (io.ReaderAt, error) {
		r, err := f.Open()
		if err != nil {
			return nil, err
		}
		defer r.Close()
		size := int64(f.UncompressedSize64)
		if f.Method == zip.Deflate {
			return scratch.Hold(r, size)
		}
		if _, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, r, make([]byte, min(size+1, 1<<20))); err != nil {
			return nil, err
		}
		offset, err := f.DataOffset()
		return io.NewSectionReader(file, offset, size), err
	}
	return container.Defer(func() (io.ReaderAt, error) {
		r, err := open()
		if err != nil {
			return nil, fmt.Errorf("member %s: %w", container.Quote(f.Name), explain(err))
		}
		return r, nil
	})
}

func explain(err error) error {
	switch {
	case errors.Is(err, zip.ErrChecksum):
		return errors.New("it is damaged: the checksum does not match")
	case errors.As(err, new(flate.CorruptInputError)):
		return errors.New("it is damaged: it cannot be inflated")
	case errors.Is(err, zip.ErrFormat), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return errors.New("it is damaged: it is not what the archive's directory describes")
	}
	return err
}
