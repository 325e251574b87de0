package opt

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
)

// A place is a scalar in a private array, at an index that is not known.
type place struct {
	index  ir.Reg
	offset uint32
	size   uint8
}

// A lastAccess is what a block has last done with a private array.
type lastAccess struct {
	place
	value ir.Reg
	store int // the instruction that put it there, if that may be dropped once it is overwritten; or else -1
}

// forwardStores keeps an element of a private array in a register while a block works on it, as in sums[i] += x; sums[i] += y.
// The first access stays, so an index that is out of bounds is still found there.
func (o *optimizer) forwardStores() {
	for i := range o.Blocks {
		b := &o.Blocks[i]
		last, dropped := map[ir.RegionID]lastAccess{}, make([]bool, len(b.Code))
		for k, in := range b.Code {
			if !in.Accesses() || in.Region == ir.Far || o.Regions[in.Region].Space != ir.Private {
				continue
			}
			here := place{o.resolve(in.A), in.Offset, in.Size}
			before, seen := last[in.Region]
			again := seen && before.place == here
			switch {
			case in.Op == ir.Load && again:
				o.same[in.Dst], dropped[k] = before.value, true
			case in.Op == ir.Load:
				last[in.Region] = lastAccess{here, in.Dst, -1}
			case in.Op == ir.Store && again:
				if before.store >= 0 {
					dropped[before.store] = true
				}
				last[in.Region] = lastAccess{here, in.C, k}
			case in.Op == ir.Store:
				last[in.Region] = lastAccess{here, in.C, -1}
			default:
				delete(last, in.Region)
			}
		}
		k := -1
		b.Code = slices.DeleteFunc(b.Code, func(ir.Instr) bool {
			k++
			return dropped[k]
		})
	}
	o.resolveSources()
}
