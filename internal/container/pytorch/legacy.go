package pytorch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/pickle"
)

// The older format is five pickles: a magic number, a version, a description of the machine, the saved value, and the keys
// of the storages. Each storage then follows as its number of elements and its bytes, which are always little-endian.
const (
	legacyVersion = 1001
	countSize     = 8
)

type legacyFile struct {
	storages map[string]*storage
}

func readLegacy(file io.ReaderAt, size int64) (*saved, error) {
	if container.Identify(file, size) != container.PyTorch {
		return nil, errors.New("this is not a file that torch.save wrote")
	}
	l := legacyFile{storages: map[string]*storage{}}
	decoder := pickle.NewDecoder(io.NewSectionReader(file, 0, size), size, l.resolve)
	var pickles [5]any
	for i := range pickles {
		var err error
		if pickles[i], err = decoder.Decode(); err != nil {
			return nil, err
		}
	}
	if pickles[1] != int64(legacyVersion) {
		return nil, fmt.Errorf("the version of its format is not %d", legacyVersion)
	}
	start := decoder.Offset()
	end := start
	for _, key := range itemsOf(pickles[4]) {
		name, _ := key.(string)
		s := l.storages[name]
		if s == nil {
			return nil, fmt.Errorf("storage %s is listed twice, or belongs to no tensor", container.Quote(name))
		}
		delete(l.storages, name)
		s.data = s.counted(file, end)
		if end += countSize + s.size; end > size {
			return nil, s.errorf("truncated: it ends at byte %d, but the file has only %d", end, size)
		}
	}
	if len(l.storages) > 0 {
		return nil, fmt.Errorf("%d of its storages have no data", len(l.storages))
	}
	return &saved{root: pickles[3], pickleSize: start}, container.CheckDataSize(end-start, size-start)
}

func (l legacyFile) resolve(id any) (any, error) {
	if fields := itemsOf(id); len(fields) > 1 && fields[0] == "module" {
		return fields[1], nil // a class, which comes with its source
	}
	s, rest, err := parseStorage(id)
	if err != nil {
		return nil, err
	}
	whole := l.storages[s.key]
	if whole == nil {
		first := *s
		whole, l.storages[s.key] = &first, &first
	}
	// Before torch 1.0, a storage could be a part of another: (key, first element, elements).
	var start int64
	if len(rest) > 0 && rest[0] != nil {
		part := itemsOf(rest[0])
		if len(part) != 3 {
			return nil, errReference
		}
		bounds, ok := naturals(part[1:])
		if !ok || max(bounds[0], bounds[1]) > s.size {
			return nil, errReference
		}
		start, s.size = bounds[0]*itemSizes[s.dtype], bounds[1]*itemSizes[s.dtype]
	}
	if start+s.size > whole.size {
		return nil, s.errorf("it has %d bytes, but is said to reach byte %d", whole.size, start+s.size)
	}
	// Where the whole lies is known only after the last pickle.
	s.data = container.Defer(func() (io.ReaderAt, error) { return io.NewSectionReader(whole.data, start, s.size), nil })
	return s, nil
}

// counted returns the bytes of a storage whose count is at an offset. The first read checks the count.
func (s *storage) counted(file io.ReaderAt, offset int64) io.ReaderAt {
	return container.Defer(func() (io.ReaderAt, error) {
		var count int64
		if err := binary.Read(io.NewSectionReader(file, offset, countSize), binary.LittleEndian, &count); err != nil {
			return nil, err
		}
		if want := s.size / itemSizes[s.dtype]; count != want {
			return nil, s.errorf("it is damaged: it counts %d elements, where the pickle has %d", count, want)
		}
		return io.NewSectionReader(file, offset+countSize, s.size), nil
	})
}
