//go:build !linux && !darwin

package atomicfile

import "errors"

func systemRename(RenameKind, string, string) error { return errors.ErrUnsupported }
