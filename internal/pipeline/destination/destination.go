// Package destination knows the places that a model can be written to: a file of tensors, a directory, GGUF and ONNX.
//
// Each is a [Destination] in a file of its own. It has a say in the plan, checks that the plan's output may be written,
// and then gives a run the files to fill.
package destination

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// Options say where and how to write.
type Options struct {
	Path     string // empty if the plan will only be measured
	Force    bool   // replace an existing output
	NoSync   bool   // do not wait for the disk
	Compress bool   // deflate an npz file
	Workers  int    // that will run, for the memory that a calibration needs

	// These are for a directory.
	Resume      bool // keep the shards that an earlier run finished
	Part, Parts int  // write only one of so many shares of the shards; 0 Parts is the whole
}

// A Destination is where the output of one model goes.
type Destination interface {
	plan.Policy
	// Check says why the plan's output may not be written there, or returns nil. It writes nothing.
	Check(*plan.Plan) error
	// Warnings tells of an output that runtimes may not accept.
	Warnings(*plan.Plan) []warning.Warning
	// Pieces returns the files of tensors that make up the output.
	Pieces(*plan.Plan) []Piece
	// Create starts the output, once Check has passed. The Output must be closed even if there is an error.
	Create(*plan.Plan) (Output, error)
	// Progress returns how far a directory has come. It is nil for a single file.
	Progress() *Progress
}

// A Piece is one file of tensors.
type Piece struct {
	Steps  []int
	Shards []*model.Shard // of the input, whose markers it takes
	IsOurs bool           // it is in this run's share
}

// An Output is a destination in the making. The plans that it is given may keep more tensors than the first did.
type Output interface {
	// Receipt returns what a finished piece was committed with, by this run or another, or nil if it is not finished.
	Receipt(piece int) []byte
	// Open starts a piece.
	Open(p *plan.Plan, piece int) (File, error)
	// Commit puts the output in its place, once every piece is finished.
	Commit(context.Context, *plan.Plan) error
	// Close ends the run, and is given its error. It returns the one to report, which is none if another run has done the job.
	Close(ctx context.Context, p *plan.Plan, err error) error
	// Warnings tells of what the output does not record.
	Warnings() []warning.Warning
}

// A File is a piece in the making.
type File interface {
	Data(name string) (io.WriterAt, error)
	// Commit finishes the piece. It keeps a receipt if other runs may go on from it.
	Commit(ctx context.Context, receipt func() ([]byte, error)) error
	// Close discards the piece unless it has been committed.
	Close() error
}

// For returns the destination that the extension of a path names. With no path, it is one of the input's own kind,
// if that can hold the recipe; and if no usual layout can, the recipe gets the dense one, in which any scheme can be measured.
func For(m *model.Model, r *plan.Recipe, o Options) (Destination, error) {
	schemes, usual := plan.SchemesOf(r.Targets()), cmp.Or(layout.OfContainer(m.Container), layout.CompressedTensors)
	if o.Path == "" && r.Layout == nil && !usual.Holds(schemes...) && !layout.CompressedTensors.Holds(schemes...) {
		r.Layout = layout.Dense
	}
	container := store.ContainerOf(o.Path)
	toDirectory := m.IsDirectory() && container == ""
	switch {
	case m.Container == model.Pipeline:
		return nil, fmt.Errorf("%s: a diffusers pipeline is several models; give the folder of one component", m.Path)
	case toDirectory:
		return newDirectory(m, o), nil
	case o.Resume && !r.RunsModel() || o.Parts > 0:
		return nil, fmt.Errorf("%s: --resume and --part are for converting a model directory to a directory", m.Path)
	}
	var likeInput Destination
	switch m.Container {
	case model.GGUF:
		likeInput = &ggufFile{singleFile{m, o}, r.For.IsNone}
	case model.ONNX:
		likeInput = &onnxFile{singleFile{m, o}}
	}
	switch {
	case container == model.GGUF || container == model.ONNX:
		if container != m.Container {
			needed := map[string]string{model.GGUF: "GGUF input or a model's directory", model.ONNX: "ONNX input"}[container]
			return nil, fmt.Errorf("%s: %s output needs %s, because the file holds a whole model; use .safetensors", o.Path, strings.ToUpper(container), needed)
		}
		return likeInput, nil
	case o.Path == "" && likeInput != nil:
		if _, err := likeInput.Layout(r); err == nil {
			return likeInput, nil
		}
	}
	return &tensorFile{singleFile{m, o}, tensorPolicy{family.Of(m)}}, nil
}
