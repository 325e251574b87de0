package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// RefuseDash refuses the usual name of standard output. An output is renamed once it is complete, which a stream cannot be.
func RefuseDash(path string) error {
	if path == "-" {
		return errors.New("-: the output cannot be standard output; give it a name, or ./- for that very one")
	}
	return nil
}

// ExistsError returns an error with the given text that is [fs.ErrExist].
func ExistsError(format string, args ...any) error { return existsError(fmt.Sprintf(format, args...)) }

type existsError string

func (e existsError) Error() string      { return string(e) }
func (existsError) Is(target error) bool { return target == fs.ErrExist }

// CheckOutput says why a command that reads the inputs may not write to path, or returns nil.
// An input is refused under any name; another file that exists is refused unless force is set.
func CheckOutput(path string, force bool, inputs ...string) error {
	if err := RefuseDash(path); err != nil {
		return err
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// A link that leads nowhere has no Stat, and is an existing output like any other.
	if out, err := os.Stat(path); err == nil {
		for _, input := range inputs {
			if in, err := os.Stat(input); err == nil && os.SameFile(in, out) {
				return fmt.Errorf("%s: the output is the same file as the input, %s; choose another name", path, input)
			}
		}
		if !out.Mode().IsRegular() {
			return ExistsError("%s: the output exists and is not a regular file; choose another name", path)
		}
	}
	if !force {
		return ExistsError("%s: the output exists; --force replaces it", path)
	}
	return nil
}
