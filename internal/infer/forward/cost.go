package forward

import "github.com/narrowfloat/narrow/internal/numeric/gemm"

func (l *linear) size() int64 { return int64(l.outputs) * int64(l.inputs) }

func sizeOf(some []*linear, last *linear) int64 {
	total := last.size()
	for _, l := range some {
		total += l.size()
	}
	return total
}

// Work returns how many weights the parts from one up to another multiply each token by.
// The last part is counted with the head.
func (n *Network) Work(from, to Part) (total int64) {
	for p := max(from, 1); p < to; p++ {
		_, i := n.Describe(p)
		if i < 0 {
			return total + n.head.size()
		}
		switch l := &n.layers[i]; {
		case p%2 == 1:
			total += sizeOf(l.qkv, l.output)
		case l.router != nil:
			total += l.router.size() + int64(n.expertsPerToken)*sizeOf(l.mlps[0].up, l.mlps[0].down)
		default:
			total += sizeOf(l.mlps[0].up, l.mlps[0].down)
		}
	}
	return total
}

const floatBytes = 4

// StreamBytes returns the memory of a stream of so many tokens.
func (n *Network) StreamBytes(tokens int) int64 { return floatBytes * int64(tokens) * int64(n.Hidden) }

// EngineBytes returns about how much memory an engine needs to run a text, besides the streams.
func (n *Network) EngineBytes(threads, tokens, length int) int64 {
	var slots [4]int64
	widest := int64(max(slabWords, (n.Heads+2*n.KeyHeads)*n.HeadWidth))
	var total int64
	for _, l := range n.layers {
		m := l.mlps[0]
		for _, together := range [][]*linear{append(l.qkv[:len(l.qkv):len(l.qkv)], l.output), append(m.up[:len(m.up):len(m.up)], m.down)} {
			for i, matrix := range together {
				slots[i] = max(slots[i], matrix.size(), slabWords*int64(n.Hidden))
			}
		}
		if widest = max(widest, 2*int64(m.inner)); l.router != nil {
			const perShare = 3 * 24 // each is in a list by token, and in one by expert that may have doubled
			widest, total = max(widest, int64(n.Experts)), n.StreamBytes(tokens)+perShare*int64(tokens)*int64(n.expertsPerToken)
		}
	}
	rows := int64(min(max(batchRows(threads), length), tokens))
	perThread := max(gemm.Panel*widest, int64(length)*(queryRows+4*int64(n.HeadWidth)))
	total += 2 * floatBytes * int64(length) * int64(n.HeadWidth) // the turns of two ropes
	return total + floatBytes*(slots[0]+slots[1]+slots[2]+slots[3]+rows*2*(widest+int64(n.Hidden))+int64(threads)*perThread)
}

// WeightBytes returns the memory of the weights that stay decoded while a text is written.
func (n *Network) WeightBytes() int64 {
	total := n.head.size()
	if n.IsRemote {
		total += n.embedding.Len()
	}
	for _, l := range n.layers {
		total += sizeOf(l.qkv, l.output) + int64(len(l.mlps))*sizeOf(l.mlps[0].up, l.mlps[0].down)
	}
	return floatBytes * total
}

// PastBytes returns the memory that one sequence takes while it is written.
func (n *Network) PastBytes(length int) int64 {
	padded := func(size int) int64 { return int64((size + gemm.Panel - 1) / gemm.Panel * gemm.Panel) }
	return floatBytes * int64(n.Layers) * int64(n.KeyHeads) * (padded(length)*int64(n.HeadWidth) + padded(n.HeadWidth)*int64(length))
}
