package cli

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/ui/explorer"
)

func newExplore() *cobra.Command {
	address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 0)
	cmd := &cobra.Command{
		Use:   "explore",
		Short: "Explore the formats in a web browser",
		Long: `Serve a page on this machine, print its URL, and run until Ctrl-C.

Type a number or a code, or click a bit, to see it in every format, with its
neighbours and each format's range and precision. Paste up to 65,536 numbers to
see the scales and codes that two schemes give them, and which loses less.

The page loads nothing from elsewhere, and the server reads no files. To use it
from another machine, forward the port: ssh -L 8080:127.0.0.1:8080 HOST.

The page's URL holds its state, so a link such as /?x=0.1&format=bf16 restores
it. These are the parameters:

  x, code      the number, or else a code of the format
  format       the format that is shown up close
  rounding     nearest-even, nearest-away, zero, up, down or odd
  overflow     nonfinite or saturate
  zoom         the span of the range chart: auto, f16, f32 or f64
  block, page  the list, up to 8,000 characters, and which page of it to show
  left, right  an MX scheme, nvfp4 or q8_0, and any scale rule: mxfp4.floor`,
		Example: `  narrow explore

  # On a fixed port, so that bookmarks keep working.
  narrow explore --addr 8080`,
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return explore(cmd, address) },
	}
	addParsedFlag(cmd, &address, "addr", "listen at `[HOST:]PORT`, where HOST is localhost,\n127.0.0.1 or [::1] (default: a free port)",
		explorer.Address)
	return cmd
}

func explore(cmd *cobra.Command, address netip.AddrPort) error {
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return fmt.Errorf("%w; choose another --addr, or leave it out for a free port", err)
	}
	defer listener.Close()
	fmt.Fprintln(cmd.ErrOrStderr(), "Open this in a browser, and press Ctrl-C when you are done:")
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "http://%s/\n", listener.Addr()); err != nil {
		return err
	}
	server := http.Server{Handler: explorer.Handler(), ReadHeaderTimeout: time.Minute}
	return server.Serve(listener)
}
