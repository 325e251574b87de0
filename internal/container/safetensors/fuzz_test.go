package safetensors

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow/internal/container"
)

// FuzzHeader requires that a header, if it is accepted, says what encoding/json finds in it.
func FuzzHeader(f *testing.F) {
	f.Add([]byte(`{"w":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]},"__metadata__":{"a\"":"\u00e9,:}"}}`))
	f.Add([]byte(` { "\n" : { "x" : [{}] , "shape" : [ ] , "data_offsets" : [ 0 , 1 ] , "dtype" : "U8" } , "__metadata__" : null } `))
	f.Fuzz(func(t *testing.T, text []byte) {
		h, err := parse(text)
		if err != nil {
			return
		}
		decode := func(text []byte, into any) {
			if err := json.Unmarshal(text, into); err != nil {
				t.Fatalf("%q: %v", text, err)
			}
		}
		var entries map[string]json.RawMessage
		var metadata map[string]string
		decode(bytes.TrimPrefix(text, []byte(container.BOM)), &entries)
		if entry, ok := entries[metadataKey]; ok {
			decode(entry, &metadata)
			delete(entries, metadataKey)
		}
		if len(h.Tensors) != len(entries) || !maps.Equal(h.Metadata, metadata) {
			t.Fatalf("got %+v, want %d tensors and %q", h, len(entries), metadata)
		}
		for _, got := range h.Tensors {
			var fields map[string]json.RawMessage // a struct would match keys in any case
			var dtype string
			var shape []int64
			var offsets [2]int64
			decode(entries[got.Name], &fields)
			decode(fields["dtype"], &dtype)
			decode(fields["shape"], &shape)
			decode(fields["data_offsets"], &offsets)
			if got.DType != dtype || !slices.Equal(got.Shape, shape) || offsets != [2]int64{got.Begin, got.End} {
				t.Errorf("got %+v, want %s", got, entries[got.Name])
			}
		}
	})
}
