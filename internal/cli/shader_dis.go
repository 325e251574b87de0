package cli

import "github.com/spf13/cobra"

func newShaderDis() *cobra.Command {
	return &cobra.Command{Use: "dis", Hidden: true}
}
