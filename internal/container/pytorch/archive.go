package pytorch

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/pickle"
)

// torch deflates nothing, but people do pack an archive anew. These bound what a member may then claim to hold.
const (
	maxPickleGrowth = 8 // times the size of the file
	maxDeflateRatio = 1032
)

// An archive has one folder, with the pickle in data.pkl and each storage in data/KEY.
type archive struct {
	file    io.ReaderAt
	size    int64
	members map[string]*zip.File // by their names in the folder
	data    map[string]io.ReaderAt
	scratch *container.Scratch
}

func readArchive(file io.ReaderAt, size int64, scratch *container.Scratch) (*saved, error) {
	ahead := &readAhead{file: file, size: size, window: make([]byte, 0, min(size, 256<<10))}
	defer func() { ahead.window = nil }()
	a := &archive{file: file, size: size, members: map[string]*zip.File{}, data: map[string]io.ReaderAt{}, scratch: scratch}
	if err := a.readDirectory(ahead); err != nil {
		return nil, err
	}
	if a.members["constants/0"] != nil {
		return nil, errors.New("this is TorchScript with tensors in its code, which have no names; save its state_dict from Python")
	}
	description := a.members["data.pkl"]
	if description.UncompressedSize64 > uint64(min(maxPickleGrowth*size, container.MaxHeader)) {
		return nil, fmt.Errorf("its pickle of %d bytes is over the limit of %d, or of %d times the size of the file",
			description.UncompressedSize64, container.MaxHeader, maxPickleGrowth)
	}
	s := &saved{pickleSize: int64(description.UncompressedSize64)}
	var err error
	if s.root, err = pickle.NewDecoder(io.NewSectionReader(a.open(description), 0, s.pickleSize), s.pickleSize, a.resolve).Decode(); err != nil {
		return nil, err
	}
	if order := a.members["byteorder"]; order != nil {
		s.bigEndian = order.UncompressedSize64 == uint64(len("big")) // the other is "little"
	}
	return s, nil
}

func (a *archive) readDirectory(file io.ReaderAt) error {
	directory, err := zip.NewReader(file, a.size)
	switch {
	case errors.Is(err, zip.ErrFormat), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("truncated: it does not end with the directory of a zip archive")
	case err != nil && !errors.Is(err, zip.ErrInsecurePath): // a name is never used as a path
		return err
	}
	folder := ""
	for _, f := range directory.File {
		if first, rest, _ := strings.Cut(f.Name, "/"); rest == "data.pkl" {
			folder = first + "/"
			break
		}
	}
	if folder == "" {
		return errors.New("this is a zip archive that torch.save did not write: it has no folder with a data.pkl")
	}
	unclaimed := uint64(a.size)
	for _, f := range directory.File {
		name, ok := strings.CutPrefix(f.Name, folder)
		if !ok {
			continue
		}
		const encrypted = 1
		switch stored, size := f.CompressedSize64, f.UncompressedSize64; {
		case a.members[name] != nil:
			err = errDuplicate
		case f.Flags&encrypted != 0, f.Method != zip.Store && f.Method != zip.Deflate:
			err = errors.New("it is encrypted, or compressed by another method than deflate")
		case stored > unclaimed, f.Method == zip.Store && size != stored, size/maxDeflateRatio > stored:
			err = fmt.Errorf("it claims to hold %d bytes, which the archive cannot", size)
		default:
			a.members[name], unclaimed = f, unclaimed-stored
			continue
		}
		return fmt.Errorf("member %s: %w", container.Quote(f.Name), err)
	}
	return nil
}

func (a *archive) resolve(id any) (any, error) {
	s, _, err := parseStorage(id)
	if err != nil {
		return nil, err
	}
	switch member := a.members["data/"+s.key]; {
	case member == nil:
		return nil, s.errorf("the archive lacks its data")
	case member.UncompressedSize64 < uint64(s.size):
		return nil, s.errorf("it needs %d bytes, but the archive has only %d for it", s.size, member.UncompressedSize64)
	case a.data[s.key] == nil:
		a.data[s.key] = a.open(member)
	}
	s.data = a.data[s.key]
	return s, nil
}

// open returns the bytes of a member. Finding where they start takes a read of its own, which waits until they are wanted.
// Like torch, it does not check the sum of a stored member: that would read the file twice, and torch may leave it out.
func (a *archive) open(member *zip.File) io.ReaderAt {
	file, fileSize, scratch, size := a.file, a.size, a.scratch, int64(member.UncompressedSize64)
	open := func() (io.ReaderAt, error) {
		if member.Method == zip.Deflate {
			r, err := member.Open()
			if err != nil {
				return nil, err
			}
			defer r.Close()
			return scratch.Hold(r, size)
		}
		start, err := member.DataOffset()
		if err == nil && start > fileSize-size {
			err = io.ErrUnexpectedEOF
		}
		return io.NewSectionReader(file, start, size), err
	}
	return container.Defer(func() (io.ReaderAt, error) {
		r, err := open()
		if errors.Is(err, zip.ErrFormat) || errors.Is(err, io.EOF) {
			err = errors.New("it is damaged: it is not what the archive's directory describes")
		}
		if err != nil {
			return nil, fmt.Errorf("member %s: %w", container.Quote(member.Name), err)
		}
		return r, nil
	})
}

// readAhead turns the many small reads of package zip into a few large ones, as a file on a server needs.
// Once its window is nil, it passes reads on, and is safe for concurrent use.
type readAhead struct {
	file        io.ReaderAt
	size, start int64
	window      []byte
}

func (r *readAhead) ReadAt(p []byte, off int64) (int, error) {
	end := off + int64(len(p))
	if off < 0 || off > r.size || end > r.size {
		return io.NewSectionReader(r.file, 0, r.size).ReadAt(p, off)
	}
	if r.window == nil || len(p) > cap(r.window) {
		return r.file.ReadAt(p, off)
	}
	if off < r.start || end > r.start+int64(len(r.window)) {
		r.start, r.window = min(off, r.size-int64(cap(r.window))), r.window[:cap(r.window)]
		if n, err := r.file.ReadAt(r.window, r.start); n < len(r.window) {
			r.window = r.window[:0]
			return 0, err
		}
	}
	return copy(p, r.window[off-r.start:]), nil
}
