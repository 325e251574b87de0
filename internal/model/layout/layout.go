// Package layout knows the conventions by which checkpoints store quantized weights.
//
// Each convention is a [Layout] in a file of its own, which says how it is recognized, written, declared in a config
// and audited. The other files hold what several of them share.
package layout

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// A Layout is one convention for storing quantized weights. Any function may be nil, if the layout has nothing
// to add there. One that is only read has no Schemes.
type Layout struct {
	Name string
	// Container is set for a layout that belongs to one kind of file, and is not chosen by name.
	Container string
	// Fuses is set if its loaders join layers such as q, k and v, and so need each such group in one scheme.
	Fuses bool
	// order places it among the others, in lists and in trying to recognize a tensor. Only compressed-tensors is below 0.
	order int

	// Reading.

	// names are the endings by which its parts are found.
	names naming
	// recognize returns the tensor that a candidate is, or why it is damaged. It returns neither for another layout's.
	recognize func(*recognizer, *candidate) (*model.Tensor, *model.Fault)
	// describe takes the place of recognize where the container says which tensors are quantized.
	describe func(m *model.Model, byName map[string]*model.Stored) map[*model.Stored]*model.Tensor
	// isDeclaredBy reports whether a quantization_config is this layout's. Method is in lower case.
	isDeclaredBy func(method string, q *config.Quantization) bool
	// unsupported names what its config declares that cannot be decoded, or returns "".
	unsupported func(*config.Quantization) string
	// expectsCodes reports whether its config says that weights are stored quantized. Nil stands for always.
	expectsCodes func(*config.Quantization) bool
	// needsNoConfig reports whether loaders find the scales of a tensor with no config to declare them.
	needsNoConfig func(*model.Tensor) bool
	// inputs returns how its config has the input of each quantized layer quantized. Nil stands for not at all.
	inputs func(*config.Quantization) func(*model.Tensor) (Inputs, error)
	// audit compares the tensors with a config that declares this layout.
	audit func(*auditor)

	// Writing.

	Schemes []block.Scheme
	// IsDense is set if it stores the values after a round trip, and no scales.
	IsDense bool
	// SplitsExperts is set if each matrix of a stack of experts becomes a tensor of its own.
	SplitsExperts bool
	// TakesPartialBlocks is set if a matrix may end inside a block of fp8-block.
	TakesPartialBlocks bool
	// ScalesInValueFormat is set if the scales of FP8 and int4 have the format of the dense values, and not f32.
	ScalesInValueFormat bool
	// HasNoGlobalScale is set if NVFP4 must make do with its block scales.
	HasNoGlobalScale bool
	// GlobalMultiplies is set if it stores NVFP4's global scale as a factor, and not as a divisor.
	GlobalMultiplies bool
	// tileRows returns what the height of a tile must be a multiple of, for put to write it in long runs.
	tileRows func(block.Scheme) int64
	// misfit returns the reason why it cannot hold a matrix of some shape in a scheme, or "".
	misfit func(block.Scheme, Matrix) reason.Reason
	// obstacle returns the reason why it cannot hold a tensor, or "".
	obstacle func(*model.Tensor, *family.Architecture) reason.Reason
	// parts returns the tensors that hold a weight.
	parts func(*Weight) []model.Header
	// inputScale returns the tensor that scales a layer's inputs, and whether that divides them.
	inputScale func(w *Weight, layer string) (h model.Header, divides bool)
	// put writes a tile of a weight to its parts. Nil stands for putRowByRow.
	put func(parts []io.WriterAt, w *Weight, at Tile, m *block.Matrix, room []byte) error
	// room returns how many bytes put needs to work in, for a tile of the given size.
	room func(w *Weight, rows, cols int64) int64

	// Declaring.

	// declare returns the quantization_config of a directory.
	declare func(*Declaration) (any, error)
	// keepsDeclared returns a test for the tensors in this layout that declare can describe as the input's config does.
	keepsDeclared func(input *config.Quantization) func(*model.Tensor) bool
	// exemptions returns the key under which its config lists dense layers, and how it spells them.
	// Nil stands for modules_to_not_convert.
	exemptions func(declared *config.Object) (key string, spell spelling)
	// exempt takes the place of exemptions where its config has no such list.
	exempt func(declared *config.Object, modules []string) error
	// metadataKey is the key under which a file's metadata may declare it.
	metadataKey string
	// redeclare updates that metadata, which may be "", for the layers that are quantized in it and those that have left it.
	redeclare func(text string, added []Layer, removed []string) string
}

var layouts []*Layout

// register adds a layout. Each file calls it as the program starts.
func register(l *Layout) *Layout {
	layouts = append(layouts, l)
	slices.SortFunc(layouts, func(a, b *Layout) int { return cmp.Compare(a.order, b.order) })
	return l
}

func find(wanted func(*Layout) bool) *Layout {
	if i := slices.IndexFunc(layouts, wanted); i >= 0 {
		return layouts[i]
	}
	return nil
}

// Named returns the layout of that name, or nil.
func Named(name string) *Layout { return find(func(l *Layout) bool { return l.Name == name }) }

// Parse returns the layout of that name, in any case, if it can be written.
func Parse(name string) (*Layout, error) {
	if l := Named(strings.ToLower(name)); l != nil && len(l.Schemes) > 0 {
		return l, nil
	}
	return nil, fmt.Errorf("unknown layout %.40q; want one of %s", name, strings.Join(Names(), ", "))
}

// OfContainer returns the layout that belongs to a kind of file, or nil.
func OfContainer(name string) *Layout {
	return find(func(l *Layout) bool { return l.Container != "" && l.Container == name })
}

// Names lists the layouts that can be chosen for the given schemes.
func Names(schemes ...block.Scheme) (names []string) {
	for _, l := range layouts {
		if len(l.Schemes) > 0 && l.Container == "" && l.Holds(schemes...) {
			names = append(names, l.Name)
		}
	}
	return names
}

func (l *Layout) String() string { return l.Name }

// Holds reports whether the layout has a form for each of the schemes.
func (l *Layout) Holds(schemes ...block.Scheme) bool {
	return !slices.ContainsFunc(schemes, func(s block.Scheme) bool { return !slices.Contains(l.Schemes, s) })
}

// IsFused reports whether t is quantized in a layout whose loaders join it with its group.
func IsFused(t *model.Tensor) bool { return t.IsQuantized() && Named(t.Layout).Fuses }

// NeedsConfig reports whether loaders learn of the layout's scales from a config.json.
func (l *Layout) NeedsConfig() bool { return l.declare != nil }

// Obstacle returns the reason why the layout cannot hold a tensor in any scheme, or "".
func (l *Layout) Obstacle(t *model.Tensor, a *family.Architecture) reason.Reason {
	if l.obstacle == nil {
		return ""
	}
	return l.obstacle(t, a)
}

var (
	f32    = narrow.FormatOf[float32]()
	e4m3fn = narrow.FormatOf[narrow.E4M3FN]()
	e8m0   = narrow.FormatOf[narrow.E8M0]()
	e2m1   = narrow.FormatOf[narrow.E2M1]()
)

func quote(text string) string { return container.Quote(text) }
