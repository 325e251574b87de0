package cli

import "github.com/spf13/cobra"

func newShaderRun() *cobra.Command {
	return &cobra.Command{Use: "run", Hidden: true}
}
