package lower

// dominators is the tree in which a block's parent is the last block that every path to it goes through.
type dominators []struct {
	parent, depth int
	skip          int // an ancestor, chosen so that any climb takes logarithmic time
}

// add appends the next block, given all the forward edges to it.
func (d *dominators) add(arrivals []arrival) {
	*d = append(*d, make(dominators, 1)...)
	if len(arrivals) == 0 {
		return
	}
	t, parent := *d, arrivals[0].block
	for _, a := range arrivals {
		for other := a.block; other != parent; {
			parent = t.climb(parent, other)
			other = t.climb(other, parent)
		}
	}
	node, above := &t[len(t)-1], t[parent]
	node.parent, node.depth, node.skip = parent, above.depth+1, parent
	if far := t[above.skip]; above.depth-far.depth == far.depth-t[far.skip].depth {
		node.skip = far.skip
	}
}

// climb returns the first of a block and its ancestors that is not after limit.
func (d dominators) climb(block, limit int) int {
	for block > limit {
		if d[block].skip >= limit {
			block = d[block].skip
		} else {
			block = d[block].parent
		}
	}
	return block
}

func (d dominators) dominates(a, b int) bool { return d.climb(b, a) == a }
