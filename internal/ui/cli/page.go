package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/internal/ui/htmlreport"
)

// pageFlag is --report. A command calls check before its work, and write after it and before it prints.
type pageFlag struct{ path string }

// add adds --report, and --force unless the command has it already.
func (p *pageFlag) add(cmd *cobra.Command) {
	cmd.Flags().Var(parsedValue(p.set), "report", "also write a page with plots to `FILE.html`")
	_ = cmd.MarkFlagFilename("report", "html", "htm") // fails only for a flag that does not exist
	if cmd.Flags().Lookup("force") == nil {
		cmd.Flags().Bool("force", false, "replace the page of --report if it exists")
	}
}

// set insists on the extension, so that "--report IN" or "--report --json" cannot cost anyone a file.
func (p *pageFlag) set(path string) error {
	if extension := strings.ToLower(filepath.Ext(path)); extension != ".html" && extension != ".htm" {
		return errors.New("the name of the page must end in .html")
	}
	p.path = path
	return nil
}

// wanted reports whether a page was asked for, and so whether histograms are worth their time.
func (p *pageFlag) wanted() bool { return p.path != "" }

// check says why the page could not be written, if one is wanted. The output may be empty.
func (p *pageFlag) check(cmd *cobra.Command, output string, inputs ...string) error {
	if !p.wanted() {
		return nil
	}
	if err := p.obstacle(cmd, output, inputs); err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	return nil
}

func (p *pageFlag) obstacle(cmd *cobra.Command, output string, inputs []string) error {
	if output != "" && liesIn(p.path, output) {
		return fmt.Errorf("%s would be written over or into the output, %s; choose another name", p.path, output)
	}
	force, err := cmd.Flags().GetBool("force")
	if err != nil {
		return err
	}
	if err := atomicfile.CheckOutput(p.path, force, inputs...); err != nil {
		return err
	}
	trial, err := atomicfile.Create(p.path, 0, atomicfile.Options{})
	if err != nil {
		return err
	}
	return trial.Close()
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

// write writes the page that build returns, if one is wanted. The file appears only once it is complete.
func (p *pageFlag) write(cmd *cobra.Command, build func() htmlreport.Page) error {
	if !p.wanted() {
		return nil
	}
	force, err := cmd.Flags().GetBool("force")
	if err != nil {
		return err
	}
	page := build()
	ctx, release := catchSignals(cmd.Context())
	defer release()
	if err := writePage(ctx, p.path, force, &page); err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	return nil
}

func writePage(ctx context.Context, path string, force bool, page *htmlreport.Page) error {
	file, err := atomicfile.Create(path, 0, atomicfile.Options{NoReplace: !force})
	if err != nil {
		return err
	}
	defer file.Close()
	out := bufio.NewWriterSize(io.NewOffsetWriter(file, 0), 1<<16)
	if err := page.Write(out); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return file.Commit()
}
