//go:build !linux

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
)

func allocate(f *os.File, size int64) error { return f.Truncate(size) }

func startWriteBack(*os.File) {}

func systemOpenUnnamed(string, fs.FileMode) (*os.File, error) { return nil, errors.ErrUnsupported }

func nameUnnamed(*os.File, string) error { return errors.ErrUnsupported }

func copyAccessLists(*os.File, string) {}
