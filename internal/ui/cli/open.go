package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/source"
	"github.com/narrowfloat/narrow/internal/model/store"
)

type openerKey struct{}

// withOpener gives a command one opener, so that all its inputs from one model of the Hub are of one commit.
func withOpener(ctx context.Context) context.Context {
	return context.WithValue(ctx, openerKey{}, new(source.Opener))
}

// openModel opens a tensor file or a model directory, on this machine or on the Hub.
func openModel(cmd *cobra.Command, path string, o store.OpenOptions) (*model.Model, error) {
	return cmd.Context().Value(openerKey{}).(*source.Opener).Open(cmd.Context(), path, o)
}
