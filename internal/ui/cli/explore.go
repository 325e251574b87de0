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

Type a number or click a bit to see it in every format, with its neighbours and
each format's range and precision. Type a block of numbers to see the scales and
codes that MXFP4 and NVFP4 give it. The page loads nothing from elsewhere.`,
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
