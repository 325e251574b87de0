package tokenizer

import (
	"slices"
	"unicode/utf8"
)

// An encoder gathers the ids of one text.
type encoder struct {
	*model
	ids     []int32
	symbols []symbol // of the run of characters that is being merged
	queue   queue
}

// A symbol is a token in a linked list. Once merged into the one before it, its id is none.
type symbol struct{ id, previous, next int32 }

// addWord merges a word in runs, which end wherever no merge could join two characters. That changes no id, and keeps
// the queue short for Llama 2 and Gemma, to which a whole text is one word.
func (e *encoder) addWord(word string) {
	if e.prefersWords {
		if id := e.id(word); id != none {
			e.ids = append(e.ids, id)
			return
		}
	}
	last := rune(none) // the character before, if it has a token of its own
	// As in tokenizers, the unknown token waits for the next known character, and so comes after any bytes between.
	owesUnknown := false
	payUnknown := func() {
		if owesUnknown {
			e.addSymbol(e.unknown)
		}
		owesUnknown = false
	}
	for at, r := range word {
		character := word[at : at+utf8.RuneLen(r)]
		if id := e.id(character); id != none {
			payUnknown()
			if _, mayJoin := e.seams[pair{last, r}]; !mayJoin && last != none {
				e.mergeRun()
			}
			e.addSymbol(id)
			last = r
			continue
		}
		last = none
		if !e.addBytes(character) && e.unknown != none {
			if !e.fusesUnknown {
				payUnknown()
			}
			owesUnknown = true
		}
	}
	payUnknown()
	e.mergeRun()
}

// addBytes spells a character, if each of its bytes has a token.
func (e *encoder) addBytes(character string) bool {
	if slices.ContainsFunc([]byte(character), func(b byte) bool { return e.bytes[b] == none }) {
		return false
	}
	for _, b := range []byte(character) {
		e.addSymbol(e.bytes[b])
	}
	return true
}

func (e *encoder) addSymbol(id int32) {
	at := int32(len(e.symbols))
	e.symbols = append(e.symbols, symbol{id, at - 1, at + 1})
}

// mergeRun moves the symbols to the ids. It always merges the pair of the lowest rank, and the leftmost of equals.
func (e *encoder) mergeRun() {
	symbols := e.symbols
	for at := range int32(len(symbols)) {
		e.offer(at)
	}
	for len(e.queue) > 0 {
		c := e.queue.pop()
		if m, ok := e.mergeAt(c.at); !ok || m.id != c.id {
			continue // one of the two has been merged since
		}
		left := &symbols[c.at]
		right := &symbols[left.next]
		left.id, left.next, right.id = c.id, right.next, none
		if int(left.next) < len(symbols) {
			symbols[left.next].previous = c.at
		}
		e.offer(left.previous)
		e.offer(c.at)
	}
	for _, s := range symbols {
		if s.id != none {
			e.ids = append(e.ids, s.id)
		}
	}
	e.symbols = symbols[:0]
}

// mergeAt returns the merge of a symbol with the next.
func (e *encoder) mergeAt(at int32) (m merge, ok bool) {
	if at < 0 || e.symbols[at].id == none || int(e.symbols[at].next) == len(e.symbols) {
		return m, false
	}
	m, ok = e.merges[pair{e.symbols[at].id, e.symbols[e.symbols[at].next].id}]
	return m, ok
}

func (e *encoder) offer(at int32) {
	if m, ok := e.mergeAt(at); ok {
		e.queue.push(candidate{m, at})
	}
}

// A candidate is a merge of the symbol at some place with the next.
type candidate struct {
	merge
	at int32
}

func (c candidate) precedes(d candidate) bool {
	return c.rank < d.rank || c.rank == d.rank && c.at < d.at
}

// A queue is a binary heap. Package container/heap would allocate for each candidate.
type queue []candidate

func (q *queue) push(c candidate) {
	*q = append(*q, c)
	heap, at := *q, len(*q)-1
	for ; at > 0 && c.precedes(heap[(at-1)/2]); at = (at - 1) / 2 {
		heap[at] = heap[(at-1)/2]
	}
	heap[at] = c
}

func (q *queue) pop() candidate {
	heap, size := *q, len(*q)-1
	first, last, at := heap[0], heap[size], 0
	for child := 1; child < size; child = 2*at + 1 {
		if child+1 < size && heap[child+1].precedes(heap[child]) {
			child++
		}
		if !heap[child].precedes(last) {
			break
		}
		heap[at], at = heap[child], child
	}
	heap[at], *q = last, heap[:size]
	return first
}
