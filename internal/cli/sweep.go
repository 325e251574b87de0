package cli

import "github.com/spf13/cobra"

func newSweep() *cobra.Command {
	return &cobra.Command{Use: "sweep", Hidden: true}
}
