package hub

import "container/list"

// Files are fetched and kept in pages. These sizes count pages.
const (
	pageBytes = 64 << 10
	mebibyte  = 1 << 20 / pageBytes

	mostUnread = 48 * mebibyte
	usualRead  = 16 * mebibyte
	mostRead   = 512 * mebibyte
)

type pageKey struct {
	file   *remote
	number int64
}

// A page is awaited, then unread, then read, and at last only remembered.
type page struct {
	pageKey
	arrived chan struct{} // closed once there is data or an error
	data    []byte
	err     error
	rounds  int // how often it has been fetched and then read

	queue *list.List // nil while it is awaited
	place *list.Element
}

func (p *page) isAwaited() bool { return p != nil && p.queue == nil }
func (p *page) isAbsent() bool  { return p == nil || p.queue != nil && p.data == nil }

// A pageCache holds the pages of all files. The caller locks it.
//
// It is small while files are read once or twice. But a matrix that is stored transposed is read a few columns at a
// time, so that each of its pages is wanted again and again. The cache then grows until it holds such a matrix.
type pageCache struct {
	pages                    map[pageKey]*page
	unread, read, remembered list.List // the oldest first
	growth                   int       // of the room for pages that have been read
	spare                    [][]byte
}

// clear drops all but the awaited pages.
func (c *pageCache) clear() {
	for _, queue := range []*list.List{&c.unread, &c.read, &c.remembered} {
		for queue.Len() > 0 {
			c.drop(oldest(queue))
		}
	}
	c.growth, c.spare = 0, nil
}

func oldest(queue *list.List) *page {
	p, _ := queue.Front().Value.(*page)
	return p
}

// await notes that an absent page is being fetched.
func (c *pageCache) await(key pageKey) {
	p := &page{pageKey: key, arrived: make(chan struct{})}
	if earlier := c.pages[key]; earlier != nil {
		p.rounds = earlier.rounds
		c.drop(earlier)
	}
	if c.pages == nil {
		c.pages = map[pageKey]*page{}
	}
	c.pages[key] = p
}

// deliver gives an awaited page a copy of its data.
func (c *pageCache) deliver(p *page, data []byte) {
	if last := len(c.spare) - 1; last >= 0 {
		p.data, c.spare = c.spare[last], c.spare[:last]
	} else {
		p.data = make([]byte, 0, pageBytes)
	}
	p.data = append(p.data, data...)
	p.moveTo(&c.unread)
	close(p.arrived)
	if c.unread.Len() > mostUnread {
		c.drop(oldest(&c.unread))
	}
}

// abandon tells those who await a page that it will not come.
func (c *pageCache) abandon(p *page, err error) {
	p.err = err
	delete(c.pages, p.pageKey)
	close(p.arrived)
}

// markRead notes a read of a page that has data, and makes room.
func (c *pageCache) markRead(p *page) {
	if p.queue == &c.read {
		c.read.MoveToBack(p.place)
		return
	}
	// Two rounds are usual: one to find a tensor's largest magnitude, and one to convert it.
	if p.rounds++; p.rounds > 2 {
		c.growth = min(c.growth+1, mostRead-usualRead)
	}
	if p.moveTo(&c.read); c.read.Len() > usualRead+c.growth {
		old := oldest(&c.read)
		c.takeData(old)
		old.moveTo(&c.remembered)
	}
	if c.remembered.Len() > mostRead {
		c.drop(oldest(&c.remembered))
	}
}

func (c *pageCache) drop(p *page) {
	c.takeData(p)
	p.queue.Remove(p.place)
	delete(c.pages, p.pageKey)
}

func (c *pageCache) takeData(p *page) {
	if p.data != nil {
		c.spare, p.data = append(c.spare, p.data[:0]), nil
	}
}

func (p *page) moveTo(queue *list.List) {
	if p.queue != nil {
		p.queue.Remove(p.place)
	}
	p.queue, p.place = queue, queue.PushBack(p)
}
