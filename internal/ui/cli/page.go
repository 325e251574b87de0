package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/ui/htmlreport"
)

// pageFlag is --report.
type pageFlag struct{ sideFile }

// add adds --report, and --force unless the command has it already.
func (p *pageFlag) add(cmd *cobra.Command) {
	p.sideFile.add(cmd, "report", "also write a page with plots to `FILE.html`", "html", "htm")
	if cmd.Flags().Lookup("force") == nil {
		cmd.Flags().Bool("force", false, "replace the page of --report if it exists")
	}
}

// write writes the page that build returns, if one is wanted.
func (p *pageFlag) write(cmd *cobra.Command, build func() htmlreport.Page) error {
	return p.sideFile.write(cmd, func(w io.Writer) error {
		page := build()
		return page.Write(w)
	})
}
