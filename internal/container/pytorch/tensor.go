package pytorch

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/pickle"
	"github.com/narrowfloat/narrow/internal/container/strided"
)

// A tensor is pickled as a call to one of the functions torch._utils._rebuild_*.
const rebuildPrefix = "_rebuild_"

// unsupported describes the kinds of tensor that are no plain arrays, by the rest of that function's name.
var unsupported = map[string]string{
	"sparse_tensor":          "it is sparse; save its to_dense()",
	"sparse_csr_tensor":      "it is sparse; save its to_dense()",
	"nested_tensor":          "it is a nested tensor; save its unbind()",
	"meta_tensor_no_storage": "it was on the meta device, and has no values",
	"qtensor":                "it was quantized by torch.ao; save its dequantize()",
}

var errArguments = errors.New("its description is malformed")

func isTensor(o *pickle.Object) bool {
	module, name := o.Maker.Module, o.Maker.Name
	return strings.HasPrefix(name, rebuildPrefix) && (module == "torch._utils" || module == "torch._tensor" || module == "torch.tensor") ||
		module == "torch.nn.parameter" && name == "Parameter"
}

// unwrap returns the call that makes the array inside a Parameter or a subclass of Tensor, and the attributes beside it.
func unwrap(o *pickle.Object) (array *pickle.Object, attributes any, err error) {
	const mostWrappers = 4
	for range mostWrappers {
		var inner *pickle.Object
		switch name := strings.TrimPrefix(o.Maker.Name, rebuildPrefix); {
		case name == "Parameter" && len(o.Args) == 0 && len(itemsOf(o.State)) > 0: // before torch 0.4
			inner, _ = itemsOf(o.State)[0].(*pickle.Object)
		case (name == "Parameter" || name == "parameter" || name == "device_tensor_from_cpu_tensor") && len(o.Args) > 0:
			inner, _ = o.Args[0].(*pickle.Object)
		case name == "parameter_with_state" && len(o.Args) == 4:
			inner, _ = o.Args[0].(*pickle.Object)
			attributes = o.Args[3]
		case (name == "from_type" || name == "from_type_v2") && len(o.Args) == 4:
			maker, _ := o.Args[0].(pickle.Global)
			inner, attributes = &pickle.Object{Maker: maker, Args: itemsOf(o.Args[2])}, o.Args[3]
		default:
			return o, attributes, nil
		}
		if o = inner; o == nil || !isTensor(o) {
			break
		}
	}
	return nil, nil, errArguments
}

// rebuild reads the arguments (storage, offset, shape, strides, requires_grad, hooks[, dtype][, flags]).
func (l *lister) rebuild(o *pickle.Object) (t Tensor, err error) {
	args, flagsAt := o.Args, 6
	switch kind := strings.TrimPrefix(o.Maker.Name, rebuildPrefix); {
	case unsupported[kind] != "":
		return t, errors.New(unsupported[kind])
	case kind == "wrapper_subclass" && len(args) > 0:
		class, _ := args[0].(pickle.Global)
		return t, fmt.Errorf("it is a %s, whose values only its own code can give", container.Quote(class.Name))
	case kind == "tensor_v3" && len(args) > 6:
		dtype, _ := args[6].(pickle.Global)
		t.DType, flagsAt = dtype.Name, 7
	case kind != "tensor" && kind != "tensor_v2":
		return t, fmt.Errorf("tensors that are made by %s are not supported", container.Quote(o.Maker.Name))
	case len(args) < 4:
		return t, errArguments
	}
	s, ok := args[0].(*storage)
	if !ok {
		return t, errArguments
	}
	if flagsAt == 6 {
		t.DType = s.dtype
	}
	if t.ItemSize = itemSizes[t.DType]; t.ItemSize == 0 {
		return t, fmt.Errorf("dtype %s is not supported", container.Quote(t.DType))
	}
	view, start, err := viewOf(s, t.ItemSize, args[1], args[2], args[3])
	if err != nil {
		return t, err
	}
	var flags *pickle.Dict
	if len(args) > flagsAt {
		flags = dictOf(args[flagsAt])
	}
	view.Amend, err = amendment(t.DType, flags, l.bigEndian)
	t.Shape, t.Data = view.Shape, view.Reader(io.NewSectionReader(s.data, start, s.size-start), l.Scratch)
	return t, err
}

// viewOf returns a view that lies within a storage, and the byte at which it starts.
func viewOf(s *storage, itemSize int64, offset, shape, strides any) (v strided.View, start int64, err error) {
	if max(len(itemsOf(shape)), len(itemsOf(strides))) > container.MaxRank {
		return v, 0, container.ErrRank
	}
	first, isOffset := offset.(int64)
	dims, isShape := naturals(itemsOf(shape))
	steps, isStrides := naturals(itemsOf(strides))
	if _, isTuple := shape.(*pickle.List); !isTuple || !isOffset || first < 0 || !isShape || !isStrides || len(dims) != len(steps) {
		return v, 0, errArguments
	}
	v = strided.View{Shape: dims, Strides: steps, ItemSize: itemSize}
	if n, err := container.Elements(dims); err != nil || n == 0 {
		return v, 0, err
	}
	spare := s.size/itemSize - 1 - first
	for i, dim := range dims {
		if spare < 0 || dim > 1 && steps[i] > spare/(dim-1) {
			spare = -1
			break
		}
		spare -= (dim - 1) * steps[i]
	}
	if spare < 0 {
		return v, 0, fmt.Errorf("shape %v with strides %v, from element %d on, does not fit its storage of %d", dims, steps, first, s.size/itemSize)
	}
	return v, first * itemSize, nil
}

// naturals returns values that are all integers, and not negative.
func naturals(values []any) ([]int64, bool) {
	numbers := make([]int64, len(values))
	for i, value := range values {
		n, ok := value.(int64)
		if !ok || n < 0 {
			return nil, false
		}
		numbers[i] = n
	}
	return numbers, true
}

// amendment returns what turns stored elements into their values, or nil if they are those already.
// torch conjugates and negates lazily, and saves only a flag that says so.
func amendment(dtype string, flags *pickle.Dict, bigEndian bool) (func(items []byte), error) {
	word, isComplex := int(itemSizes[dtype]), strings.HasPrefix(dtype, "complex")
	if isComplex {
		word /= 2
	}
	var negates [2]bool // even words, and odd ones
	if flags != nil && len(flags.Pairs) > 2*len(negates) {
		return nil, errArguments
	}
	for flag, value := range flags.All {
		switch {
		case value == false:
		case flag == "conj" && isComplex:
			negates[1] = !negates[1]
		case flag == "neg" && word > 1 && (isComplex || strings.Contains(dtype, "float")):
			negates = [2]bool{!negates[0], !negates[1]}
		default:
			name, _ := flag.(string)
			return nil, fmt.Errorf("the flag %s is not supported for %s", container.Quote(name), dtype)
		}
	}
	if negates == [2]bool{} && (!bigEndian || word == 1) {
		return nil, nil
	}
	return func(items []byte) {
		for i := range len(items) / word {
			if bigEndian {
				slices.Reverse(items[i*word:][:word])
			}
			if negates[i%2] {
				items[i*word+word-1] ^= 0x80
			}
		}
	}, nil
}
