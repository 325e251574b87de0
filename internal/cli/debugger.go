package cli

import "github.com/spf13/cobra"

func newDebugger() *cobra.Command {
	return &cobra.Command{Use: "debugger", Hidden: true}
}
