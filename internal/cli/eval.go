package cli

import "github.com/spf13/cobra"

func newEval() *cobra.Command {
	return &cobra.Command{Use: "eval", Hidden: true}
}
