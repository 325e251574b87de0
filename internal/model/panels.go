package model

import (
	"slices"
	"sync"
)

// panelBytes is the most memory that [Panels] hold.
const panelBytes = 20 << 20

// Panels keep the parts of [Turned] matrices that were read last. The zero value is ready for use.
// The members of a matrix must not themselves be read through the same Panels.
type Panels struct {
	mu    sync.Mutex
	freed sync.Cond // signalled when a panel loses its last user
	arena []byte    // is handed out in a ring
	next  int
	held  []*panel
}

// A window is a rectangle of a matrix as it is stored.
type window struct{ top, left, rows, cols int64 }

type panelKey struct {
	matrix matrixKey
	window
}

// A panel holds a window, column by column. It is loaded in strips of a few stored rows, each when it is first needed.
type panel struct {
	panelKey
	start  int // in the arena
	data   []byte
	users  int
	strips []strip
}

type strip struct {
	sync.Mutex
	isLoaded bool
}

// acquire returns the panel for a key, which is the caller's until it calls release.
// If the memory is still in use for others, it waits: that keeps the total fixed, however many workers there are.
func (c *Panels) acquire(key panelKey, size, capacity int) *panel {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.freed.L == nil {
		c.freed.L = &c.mu
	}
	// A ring of a few panels lets some workers finish one while others start the next. A longer one would only leave the cache.
	ring := max(min(4*size, capacity), size)
	for {
		if i := slices.IndexFunc(c.held, func(p *panel) bool { return p.panelKey == key }); i >= 0 {
			c.held[i].users++
			return c.held[i]
		}
		start := c.next
		if start+size > ring {
			start = 0
		}
		isInTheWay := func(p *panel) bool { return len(c.arena) < ring || p.start < start+size && start < p.start+len(p.data) }
		if slices.ContainsFunc(c.held, func(p *panel) bool { return p.users > 0 && isInTheWay(p) }) {
			c.freed.Wait()
			continue
		}
		c.held = slices.DeleteFunc(c.held, isInTheWay)
		if len(c.arena) < ring {
			c.arena = newArena(ring, capacity)
		}
		added := &panel{panelKey: key, start: start, data: c.arena[start:][:size], users: 1, strips: make([]strip, (key.rows-1)/stripRows+1)}
		c.held, c.next = append(c.held, added), start+size
		return added
	}
}

// newArena has at least the size that is needed. Pages cost nothing until they are touched, so unless
// the matrices are small it has the whole capacity, and need not grow again.
func newArena(needed, capacity int) []byte {
	const small = 256 << 10
	if needed <= small {
		return make([]byte, small)
	}
	arena := make([]byte, max(needed, capacity))
	preferHugePages(arena)
	return arena
}

func (c *Panels) release(p *panel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.users--; p.users == 0 {
		c.freed.Broadcast()
	}
}

// fill has load called for those strips that lack their data, among those with some rows of the window.
// The error is that of the first strip that fails.
func (p *panel) fill(from, to int64, load func(top, rows int64) error) error {
	loadLocked := func(i int64) (err error) {
		s := &p.strips[i]
		defer s.Unlock()
		if !s.isLoaded {
			err = load(i*stripRows, min(stripRows, p.rows-i*stripRows))
			s.isLoaded = err == nil
		}
		return err
	}
	// Workers that come to a panel together pass over each other's strips, and so share the work.
	first, isWhole := from/stripRows, true
	for i := first; i*stripRows < to; i++ {
		if !p.strips[i].TryLock() {
			isWhole = false
		} else if loadLocked(i) != nil {
			isWhole = false
			break
		}
	}
	for i := first; !isWhole && i*stripRows < to; i++ {
		p.strips[i].Lock()
		if err := loadLocked(i); err != nil {
			return err
		}
	}
	return nil
}
