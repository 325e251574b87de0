package cli

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/ui/htmlreport"
)

// runWithPage runs a command that reads in.html, writes output, and does nothing else but write the page.
func runWithPage(t *testing.T, output, flags string, targets ...htmlreport.Target) error {
	var page pageFlag
	cmd := &cobra.Command{RunE: func(cmd *cobra.Command, _ []string) error {
		if err := page.check(cmd, output, "in.html"); err != nil {
			return err
		}
		return page.write(cmd, func() htmlreport.Page {
			return htmlreport.Page{Command: htmlreport.Convert, Input: "in.html", Targets: targets}
		})
	}}
	page.add(cmd)
	cmd.SetOut(io.Discard)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(append([]string{}, strings.Fields(flags)...))
	return cmd.ExecuteContext(t.Context())
}

func TestPageFlag(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "in.html", []byte("input"))
	write(t, "old.html", []byte("old"))
	check(t, os.Link("in.html", "hard.html"))
	if err := os.Symlink(".", "here"); err != nil {
		t.Skip(err)
	}
	check(t, os.Symlink("in.html", "soft.html"))
	target := htmlreport.Target{Name: "f16"}

	verify := unchanged(t)
	for _, c := range []struct{ output, flags, want string }{
		{"", "--report old.html", "--report: old.html: the output exists; --force replaces it"},
		{"", "--report out.safetensors", "must end in .html"},
		{"", "--report --force", "must end in .html"},
		{"", "--report=", "must end in .html"},
		{"", "--report absent/a.html", "create absent/a.html"},
		{"", "--force --report in.html", "same file as the input"},
		{"", "--force --report hard.html", "same file as the input"},
		{"", "--force --report soft.html", "same file as the input"},
		{"new.html", "--force --report here/new.html", "over or into the output"},
		{"here/model", "--force --report model/a.html", "over or into the output"},
	} {
		if err := runWithPage(t, c.output, c.flags, target); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.flags, err, c.want)
		}
	}
	if runWithPage(t, "", "--force --report old.html") == nil {
		t.Error("a page with no target was written")
	}
	check(t, runWithPage(t, "", "", target))
	verify()

	for _, flags := range []string{"--report model.HTML", "--force --report old.html"} {
		check(t, runWithPage(t, "model", flags, target))
		matches(t, string(read(t, flags[strings.LastIndex(flags, " ")+1:])), "<title>in.html · narrow convert</title>", "</html>")
	}
}
