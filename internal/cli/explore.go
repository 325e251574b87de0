package cli

import "github.com/spf13/cobra"

func newExplore() *cobra.Command {
	return &cobra.Command{Use: "explore", Hidden: true}
}
