package model

import (
	"slices"
	"sync"

	"github.com/narrowfloat/narrow/internal/container"
)

// A band of a transposed tensor takes a read for each stored row, however few rows it has itself. So it is made
// tall, and is kept for the reads that follow.
const (
	tallBandBytes = 5 << 20
	// cachedBytes lets some workers finish one band while others start the next.
	cachedBytes = 2*tallBandBytes + 1<<20
	cachedBands = 64
)

// bandBytes returns the memory that so many rows take in a band.
func (g *Grouped) bandBytes(rows int64) int64 { return rows * (g.RowBytes + 8*g.Groups) }

// tallBandRows cuts the rows into bands of about one height.
func (d groupedDecoder) tallBandRows() int64 {
	eights := container.CeilDiv(d.t.Len()/d.g.Cols, 8)
	bands := container.CeilDiv(eights, max(tallBandBytes/d.g.bandBytes(8), 1))
	return 8 * container.CeilDiv(eights, bands)
}

// A bandCache keeps the bands that a model has loaded last.
type bandCache struct {
	sync.Mutex
	entries []*cachedBand // the oldest first
}

type cachedBand struct {
	tensor      *Tensor
	first, size int64
	users       int

	once sync.Once
	band *Band
	err  error
}

// with calls use on a band, which is loaded once for all who ask at the same time.
func (c *bandCache) with(d groupedDecoder, first, rows int64, use func(*Band) error) error {
	entry := c.acquire(d.t, first, d.g.bandBytes(rows))
	defer c.release(entry)
	if entry.once.Do(func() { entry.err = d.load(entry.band, first, rows) }); entry.err != nil {
		return entry.err
	}
	return use(entry.band)
}

func (c *bandCache) acquire(t *Tensor, first, size int64) *cachedBand {
	c.Lock()
	defer c.Unlock()
	held := size
	for _, entry := range c.entries {
		if entry.tensor == t && entry.first == first {
			entry.users++
			return entry
		}
		held += entry.size
	}
	added := &cachedBand{tensor: t, first: first, size: size, users: 1, band: new(Band)}
	for len(c.entries) > 0 && (held > cachedBytes || len(c.entries) >= cachedBands) {
		// Taking over its memory keeps the heap small. One that is in use is left to the collector.
		oldest := c.entries[0]
		if oldest.users == 0 && oldest.size <= 2*size {
			added.band, added.size = oldest.band, max(size, oldest.size)
		}
		c.entries, held = slices.Delete(c.entries, 0, 1), held-oldest.size
	}
	c.entries = append(c.entries, added)
	return added
}

func (c *bandCache) release(entry *cachedBand) {
	c.Lock()
	defer c.Unlock()
	if entry.users--; entry.err != nil { // a read that failed may succeed later
		c.entries = slices.DeleteFunc(c.entries, func(other *cachedBand) bool { return other == entry })
	}
}
