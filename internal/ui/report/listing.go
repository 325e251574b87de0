package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
)

// A Listing is the report of `narrow info`.
type Listing struct {
	Model     *model.Model
	Summaries map[string]stats.Summary // by name; nil without --stats
}

// Text returns a line for each tensor, the metadata and the totals.
func (l Listing) Text(style Style) string {
	var all stats.Summary
	for _, s := range l.Summaries {
		all.Add(s)
	}
	unread := l.Summaries == nil
	table := Table{Columns: []Column{
		{Title: "tensor"},
		{Title: "dtype"},
		{Title: "shape"},
		{Title: "size", Right: true, Hidden: !unread},
		{Title: "min", Right: true, Hidden: unread},
		{Title: "max", Right: true, Hidden: unread},
		{Title: "zeros", Right: true, Hidden: unread},
		{Title: "NaN", Right: true, Hidden: all.NaN == 0},
		{Title: "Inf", Right: true, Hidden: all.Inf == 0},
	}}
	var elements, bytes int64
	for _, t := range l.Model.Tensors {
		cells := []string{t.Name, t.DType(), shapeText(t.Shape), sizeText(t.StoredSize())}
		if s, ok := l.Summaries[t.Name]; ok {
			cells = append(cells, summaryCells(s)...)
		}
		table.Row(cells...)
		elements += t.Len()
		bytes += t.StoredSize()
	}
	if len(l.Summaries) > 1 {
		table.Total(append([]string{"total", "", "", ""}, summaryCells(all)...)...)
	}

	text := ""
	if len(l.Model.Tensors) > 0 {
		text = table.Text(style) + "\n"
	}
	text += l.metadata(style) + l.schemes(style) + l.Model.Container + ": "
	if n := len(l.Model.Components); n > 0 {
		text += spell.Count(int64(n), "component") + ", "
	}
	if l.Model.IsDirectory() {
		text += spell.Count(int64(len(l.Model.Shards)), "shard") + ", "
	}
	text += fmt.Sprintf("%s, %s, %s",
		spell.Count(int64(len(l.Model.Tensors)), "tensor"), spell.Count(elements, "element"), sizeText(bytes))
	if !unread {
		text += fmt.Sprintf("; %s NaN, %s Inf", humanize.Comma(all.NaN), humanize.Comma(all.Inf))
	}
	return text + ".\n"
}

// schemes sums up a quantized checkpoint by type, the largest share first.
func (l Listing) schemes(style Style) string {
	if !l.Model.IsQuantized() {
		return ""
	}
	type kind struct {
		dtype  string
		layout string
	}
	type share struct{ tensors, elements, bytes int64 }
	shares := map[kind]share{}
	for _, t := range l.Model.Tensors {
		k := kind{t.DType(), t.Layout}
		shares[k] = share{shares[k].tensors + 1, shares[k].elements + t.Len(), shares[k].bytes + t.StoredSize()}
	}
	table := Table{Columns: []Column{
		{Title: "dtype"}, {Title: "layout"},
		{Title: "tensors", Right: true}, {Title: "elements", Right: true}, {Title: "size", Right: true},
	}}
	for _, k := range slices.SortedFunc(maps.Keys(shares), func(a, b kind) int {
		return cmp.Or(cmp.Compare(shares[b].bytes, shares[a].bytes), cmp.Compare(a.dtype, b.dtype), cmp.Compare(a.layout, b.layout))
	}) {
		s := shares[k]
		table.Row(k.dtype, cmp.Or(k.layout, "-"), humanize.Comma(s.tensors), humanize.Comma(s.elements), sizeText(s.bytes))
	}
	return table.Text(style) + "\n"
}

func summaryCells(s stats.Summary) []string {
	low, high := "-", "-"
	if s.Finite() > 0 {
		low, high = numberText(s.Min, 5), numberText(s.Max, 5)
	}
	return []string{low, high, humanize.Comma(s.Zeros), humanize.Comma(s.NaN), humanize.Comma(s.Inf)}
}

// metadata gives each key one line. A value can be a whole configuration or an image, so it is shortened.
func (l Listing) metadata(style Style) string {
	const minValueWidth = 40
	metadata := l.Model.Metadata()
	if len(metadata) == 0 {
		return ""
	}
	table := Table{Columns: []Column{{Title: "metadata"}, {Title: "value"}}}
	keyWidth := len(table.Columns[0].Title)
	for key := range metadata {
		keyWidth = max(keyWidth, len(key))
	}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		table.Row(key, elide(Escape(metadata[key]), max(minValueWidth, screenWidth-len(gap)-keyWidth)))
	}
	return table.Text(style) + "\n"
}

type listingJSON struct {
	Container string            `json:"container"`
	Metadata  map[string]string `json:"metadata,omitempty"`
	Tensors   []tensorJSON      `json:"tensors"`
}

type tensorJSON struct {
	Name  string  `json:"name"`
	DType string  `json:"dtype"`
	Shape []int64 `json:"shape"`
	Bytes int64   `json:"bytes"`

	Shard   string `json:"shard,omitempty"`
	Layout  string `json:"layout,omitempty"`
	Refusal string `json:"refusal,omitempty"`
	*summaryJSON
}

type summaryJSON struct {
	Min   *Number `json:"min"`
	Max   *Number `json:"max"`
	Zeros int64   `json:"zeros"`
	NaN   int64   `json:"nan"`
	Inf   int64   `json:"inf"`
}

// Document returns the value that --json prints.
func (l Listing) Document() any {
	doc := listingJSON{Container: l.Model.Container, Metadata: l.Model.Metadata(), Tensors: make([]tensorJSON, len(l.Model.Tensors))}
	for i, t := range l.Model.Tensors {
		entry := tensorJSON{Name: t.Name, DType: t.DType(), Shape: dimensions(t.Shape), Bytes: t.StoredSize(), Layout: t.Layout}
		if l.Model.IsDirectory() {
			entry.Shard = t.Stored.Shard.Name
		}
		if t.Refusal != nil {
			entry.Refusal = t.Refusal.Message
		}
		if s, ok := l.Summaries[t.Name]; ok {
			entry.summaryJSON = &summaryJSON{Zeros: s.Zeros, NaN: s.NaN, Inf: s.Inf}
			if s.Finite() > 0 {
				entry.Min, entry.Max = new(Number(s.Min)), new(Number(s.Max))
			}
		}
		doc.Tensors[i] = entry
	}
	return doc
}
