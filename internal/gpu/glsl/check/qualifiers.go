package check

import (
	"math"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// qualifiers are those of one declaration.
type qualifiers struct {
	list   []ast.Qualifier // that are valid somewhere, and have an effect
	words  map[string]bool
	values map[string]int // of layout qualifiers; 1 for one that takes none
	memory types.Memory
	texel  spirv.Texel // the format of an image
}

var memoryWords = map[string]types.Memory{
	"readonly": types.ReadOnly, "writeonly": types.WriteOnly, "restrict": types.Restrict, "volatile": types.Volatile,
	"coherent": types.Coherent, "devicecoherent": types.DeviceCoherent, "queuefamilycoherent": types.QueueFamilyCoherent,
	"workgroupcoherent": types.WorkgroupCoherent, "subgroupcoherent": types.SubgroupCoherent, "nonprivate": types.NonPrivate,
	"nonuniformEXT": types.NonUniform, "precise": types.Precise,
}

// The groups of qualifiers that declarations allow.
const (
	anyMemory = "readonly writeonly restrict volatile coherent devicecoherent queuefamilycoherent workgroupcoherent " +
		"subgroupcoherent nonprivate "
	anyPacking = "std140 std430 scalar "
	anyOrder   = "row_major column_major "
)

// A layoutRule gives the range of a layout qualifier's value, which is empty if it takes none.
type layoutRule struct {
	low, high int64
	extension string
}

var layoutRules = map[string]layoutRule{
	"std140": {}, "std430": {}, "scalar": {extension: builtin.ScalarLayout}, "row_major": {}, "column_major": {}, "push_constant": {},
	"buffer_reference":       {extension: builtin.BufferReference},
	"buffer_reference_align": {1, 1 << 30, builtin.BufferReference},
	"set":                    {0, 62, ""},
	"binding":                {0, 0xfffe, ""},
	"offset":                 {0, math.MaxInt32, ""},
	"align":                  {1, 1 << 30, ""},
	"constant_id":            {0, math.MaxInt32, ""},
	"local_size_x":           {1, int64(builtin.MaxWorkGroupSize[0]), ""},
	"local_size_y":           {1, int64(builtin.MaxWorkGroupSize[1]), ""},
	"local_size_z":           {1, int64(builtin.MaxWorkGroupSize[2]), ""},
	"local_size_x_id":        {0, math.MaxInt32, ""},
	"local_size_y_id":        {0, math.MaxInt32, ""},
	"local_size_z_id":        {0, math.MaxInt32, ""},
}

func (c *checker) qualifiers(list []ast.Qualifier) *qualifiers {
	q := &qualifiers{}
	if list == nil {
		return q
	}
	q.words, q.values = map[string]bool{}, map[string]int{}
	for _, x := range list {
		switch {
		case x.Layout:
			if !c.layoutQualifier(q, x) {
				continue
			}
		case x.Name == "highp" || x.Name == "mediump" || x.Name == "lowp":
			continue
		case q.words[x.Name]:
			c.errorf(x, "%s is given twice", x.Name)
			continue
		default:
			q.words[x.Name] = true
			q.memory |= memoryWords[x.Name]
		}
		q.list = append(q.list, x)
	}
	if q.memory&(types.NonPrivate|types.AnyCoherent)&^types.Coherent != 0 {
		c.program.VulkanMemoryModel = true
	}
	return q
}

func (c *checker) layoutQualifier(q *qualifiers, x ast.Qualifier) (ok bool) {
	rule, known := layoutRules[x.Name]
	if !known {
		if texel, isFormat := texelNamed(x.Name); isFormat {
			q.texel, known = texel, true
		}
	}
	n := 1
	switch {
	case x.Name == "shared" || x.Name == "packed":
		c.errorf(x, "GLSL for Vulkan has no %s layout; use std140, std430 or scalar", x.Name)
	case !known:
		c.errorf(x, "layout(%s) is not supported", x.Name)
	case rule.high == 0 && x.Value != nil:
		c.errorf(x, "layout(%s) takes no value", x.Name)
	case rule.high == 0:
		ok = true
	case x.Value == nil:
		c.errorf(x, "layout(%s) needs a value", x.Name)
	default:
		n, ok = c.integer(x.Value, x.Name, rule.low, rule.high)
	}
	if ok && strings.HasSuffix(x.Name, "align") && n&(n-1) != 0 {
		c.errorf(x.Value, "%s must be a power of two, not %d", x.Name, n)
		return false
	}
	if ok {
		c.require(x, "layout("+x.Name+")", rule.extension)
		q.values[x.Name] = n
	}
	return ok
}

func (q *qualifiers) has(layout string) bool {
	_, ok := q.values[layout]
	return ok
}

// allow reports the first qualifier that is not in a list.
func (c *checker) allow(q *qualifiers, where, allowed string) {
	for _, x := range q.list {
		if !slices.Contains(strings.Fields(allowed), x.Name) {
			c.errorf(x, "%s is not allowed on %s", x.Name, where)
			return
		}
	}
}

// layout returns l as the qualifiers change it. The last of each kind wins.
func (q *qualifiers) layout(l types.Layout) types.Layout {
	for _, x := range q.list {
		switch x.Name {
		case "std140":
			l.Packing = types.Std140
		case "std430":
			l.Packing = types.Std430
		case "scalar":
			l.Packing = types.ScalarPacking
		case "row_major", "column_major":
			l.RowMajor = x.Name == "row_major"
		}
	}
	return l
}
