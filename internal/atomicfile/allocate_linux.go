package atomicfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// allocate reserves the file's blocks, so that a full disk shows at once and writes are faster.
func allocate(f *os.File, size int64) error {
	for {
		switch err := unix.Fallocate(int(f.Fd()), 0, 0, size); {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, errors.ErrUnsupported), errors.Is(err, unix.EINVAL): // EINVAL: a size of 0
			return f.Truncate(size)
		default:
			return err
		}
	}
}
