package shader

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
)

// A Tensor is a buffer that says what it holds, so that it can be checked against the shader.
type Tensor struct {
	// DType is a float format, i8 to i64, u8 to u64, or another name that package tensorfile has. It is "" for raw bytes.
	DType string
	Shape []int64
	Data  []byte // read and written in place
}

// A TypeError is a tensor whose bits the shader would take for those of another type.
type TypeError struct {
	Binding   Binding
	Got, Want string
}

func (e *TypeError) Error() string {
	return fmt.Sprintf("binding %v holds %s, not %s", e.Binding, e.Want, e.Got)
}

var bindingSyntax = lazy.Regexp(`^(?:(?:(\d{1,9})\.)?(\d{1,9})|([^\[]+))(?:\[(\d{1,9})\])?$`)

// Lookup returns the binding of a name. That is [SET.]NUMBER, or else the name of a variable, of its block or of the
// block's only member. [INDEX] after it picks one of an array of buffers.
func (p *Program) Lookup(name string) (Binding, error) {
	match := bindingSyntax().FindStringSubmatch(name)
	if match == nil {
		return Binding{}, fmt.Errorf("%q is not a binding, such as 0, 1.2 or a name", name)
	}
	number := func(digits string) uint32 {
		n, _ := strconv.Atoi(digits) // an absent part is 0
		return uint32(n)
	}
	b := ir.Binding{Set: number(match[1]), Binding: number(match[2])}
	if match[3] != "" {
		var err error
		if b, err = p.named(match[3]); err != nil {
			return Binding{}, err
		}
	}
	b.Element = number(match[4])
	return Binding(b), b.Check()
}

func (p *Program) named(name string) (ir.Binding, error) {
	var found []ir.Binding
	var known []string
	for _, r := range vm.Of(p).Interface.Resources {
		if r.Kind == ir.PushBlock {
			continue
		}
		names := []string{r.Name, r.Block}
		if len(r.Members) == 1 {
			names = append(names, r.Members[0].Name)
		}
		if known = append(known, cmp.Or(r.Name, r.Block, r.String())); slices.Contains(names, name) {
			found = append(found, r.Binding)
		}
	}
	switch found = slices.Compact(found); len(found) {
	case 0:
		return ir.Binding{}, fmt.Errorf("%q is not a binding; the shader has %.400s", name, cmp.Or(strings.Join(known, ", "), "none"))
	case 1:
		return found[0], nil
	}
	return ir.Binding{}, fmt.Errorf("%q names both binding %v and binding %v; give a number", name, found[0], found[1])
}

// views returns the variables of a binding that the entry point uses or, if it uses none, all of them.
func (p *Program) views(b Binding) (views []ir.Resource) {
	for _, r := range vm.Of(p).Interface.Resources {
		if r.Kind != ir.PushBlock && r.Set == b.Set && r.Binding.Binding == b.Binding {
			views = append(views, r)
		}
	}
	if slices.ContainsFunc(views, func(r ir.Resource) bool { return r.Used }) {
		return slices.DeleteFunc(views, func(r ir.Resource) bool { return !r.Used })
	}
	return views
}

// soleType returns the type of all the scalars of some members, or "" if they differ.
func soleType(members []ir.Member) (sole string) {
	for i, m := range members {
		if m.Type == "struct" {
			m.Type = soleType(m.Members)
		}
		if i > 0 && m.Type != sole {
			return ""
		}
		sole = m.Type
	}
	return sole
}

// Holds returns the type of the scalars in a buffer, or "" if the shader sees several types there, or none.
// size is the buffer's bytes, or 0 if the shader leaves that open.
func (p *Program) Holds(b Binding) (dtype string, size int64) {
	var all []ir.Member
	open := false
	for _, r := range p.views(b) {
		if isImage(r) {
			return r.Image.Type, 0
		}
		all, size, open = append(all, r.Members...), max(size, r.Size), open || r.Size == 0
	}
	if open {
		size = 0
	}
	return strings.Replace(soleType(all), "address", "u64", 1), size
}

// CheckType returns a [*TypeError] if the shader would misread a tensor of this type in a binding: that is, if it sees
// only floats there, of another format. Bytes, and integers that are the codes of those floats, bind as they are.
// So does anything in a buffer of integers or of mixed structures, where it may be packed data.
func (p *Program) CheckType(b Binding, dtype string) error {
	var mismatch error
	for _, r := range p.views(b) {
		if isImage(r) && r.Used {
			return checkTexelType(b, r.Image, dtype)
		}
		want, err := narrow.ParseFormat(soleType(r.Members))
		if err != nil || !r.Used || standsFor(dtype, want) {
			return nil //nolint:nilerr // What is not a float may hold anything.
		}
		mismatch = cmp.Or(mismatch, error(&TypeError{b, dtype, want.String()}))
	}
	return mismatch
}

func standsFor(dtype string, want narrow.Format) bool {
	if got, err := narrow.ParseFormat(dtype); err == nil {
		return got == want
	}
	switch dtype {
	case "", "u8", "i8", fmt.Sprint("u", want.Width()):
		return true
	case "i16": // as PyTorch views the bits of bf16
		return want.Width() == 16
	}
	return dtype == fmt.Sprint("c", 2*want.Width()) && want.Width() >= 32
}

// bindTensors adds the tensors of a dispatch to its buffers, and returns those of images.
func (p *Program) bindTensors(to *vm.Dispatch, tensors map[string]Tensor) (map[ir.Binding]ir.Tensor, error) {
	images := map[ir.Binding]ir.Tensor{}
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		b, err := p.Lookup(name)
		if err != nil {
			return nil, err
		}
		if _, again := to.Buffers[ir.Binding(b)]; again {
			return nil, fmt.Errorf("%s: binding %v is given twice", name, b)
		}
		t := tensors[name]
		if err := p.CheckType(b, t.DType); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if err := p.checkPadding(b, t); err != nil {
			return nil, err
		}
		to.Buffers[ir.Binding(b)] = t.Data
		if dtype, err := vm.ScalarName(t.DType); err == nil && slices.ContainsFunc(p.views(b), isImage) {
			images[ir.Binding(b)] = ir.Tensor{DType: dtype, Shape: slices.Clone(t.Shape), Bytes: int64(len(t.Data))}
		}
	}
	return images, nil
}

func isImage(r ir.Resource) bool { return r.Image != nil }

// checkTexelType is CheckType for an image. One with no format takes any that it can be read as.
func checkTexelType(b Binding, image *ir.Image, dtype string) error {
	name, _ := vm.ScalarName(dtype)
	_, readable := spirv.FindTexel(func(t spirv.Texel) bool { return !t.Packed() && t.DType() == name && t.Sampled() == image.Type })
	if dtype == "" || name == image.Type || image.Format == "" && readable {
		return nil
	}
	return &TypeError{b, dtype, image.Type}
}
