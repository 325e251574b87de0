package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
)

// A sideFile is one that a flag asks for beside a command's result, such as the page of --report.
// A command calls check before its work, and write after it and before it prints.
type sideFile struct{ flag, path string }

// add insists on an extension, so that "--report IN" or "--report --json" cannot cost anyone a file.
func (f *sideFile) add(cmd *cobra.Command, flag, usage string, extensions ...string) {
	f.flag = flag
	cmd.Flags().Var(parsedValue(func(path string) error {
		if !slices.Contains(extensions, strings.TrimPrefix(strings.ToLower(filepath.Ext(path)), ".")) {
			return fmt.Errorf("the name must end in .%s", extensions[0])
		}
		f.path = path
		return nil
	}), flag, usage)
	_ = cmd.MarkFlagFilename(flag, extensions...) // fails only for a flag that does not exist
}

func (f *sideFile) wanted() bool { return f.path != "" }

// check says why the file could not be written, if it is wanted. The output may be empty.
func (f *sideFile) check(cmd *cobra.Command, output string, inputs ...string) error {
	if !f.wanted() {
		return nil
	}
	if output != "" && liesIn(f.path, output) {
		return f.blame(fmt.Errorf("%s would be written over or into the output, %s; choose another name", f.path, output))
	}
	for _, input := range inputs {
		// Whatever the name, --force must not cost a model its config.json or its index.
		if info, err := os.Stat(input); err == nil && info.IsDir() && isJSONOf(input, f.path) {
			return f.blame(fmt.Errorf("%s is a file of the input, %s; choose another name", f.path, input))
		}
	}
	if err := atomicfile.CheckOutput(f.path, isForced(cmd), inputs...); err != nil {
		return f.blame(err)
	}
	trial, err := atomicfile.Create(f.path, 0, atomicfile.Options{})
	if err != nil {
		return f.blame(err)
	}
	return f.blame(trial.Close())
}

// isJSONOf reports whether path is a JSON file that a directory has already.
func isJSONOf(directory, path string) bool {
	_, err := os.Lstat(path)
	return err == nil && strings.EqualFold(filepath.Ext(path), ".json") && liesIn(filepath.Dir(path), directory)
}

func isForced(cmd *cobra.Command) bool {
	force, _ := cmd.Flags().GetBool("force") // every command with a sideFile has it
	return force
}

func (f *sideFile) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("--%s: %w", f.flag, err)
}

// liesIn reports whether path is place, or is under it. Neither need exist.
func liesIn(path, place string) bool {
	relative, err := filepath.Rel(resolved(place), resolved(path))
	if err == nil && filepath.IsLocal(relative) {
		return true
	}
	a, errA := os.Stat(path)
	b, errB := os.Stat(place)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

// resolved returns an absolute path with no links in the part of it that exists.
func resolved(path string) string {
	path, _ = filepath.Abs(path) // without a working directory, no relative path can be written either
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}

// write has fill write the file, if it is wanted. It appears only once it is complete.
func (f *sideFile) write(cmd *cobra.Command, fill func(io.Writer) error) error {
	if !f.wanted() {
		return nil
	}
	ctx, release := catchSignals(cmd.Context())
	defer release()
	file, err := atomicfile.Create(f.path, 0, atomicfile.Options{NoReplace: !isForced(cmd)})
	if err != nil {
		return f.blame(err)
	}
	defer file.Close()
	out := bufio.NewWriterSize(io.NewOffsetWriter(file, 0), 1<<16)
	if err := cmp.Or(fill(out), out.Flush(), context.Cause(ctx)); err != nil {
		return f.blame(err)
	}
	return f.blame(file.Commit())
}
