package pickle

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func decode(text string) (any, error) {
	return NewDecoder(strings.NewReader(text), int64(len(text)), func(id any) (any, error) { return id, nil }).Decode()
}

func list(items ...any) *List { return &List{items} }

// The values follow from the descriptions of the opcodes in Python's pickletools.
var sound = map[string]any{
	"\x80\x02(K\xffM\x00\x01J\xfe\xff\xff\xff\x8a\x00\x8a\x05\x00\x00\x00\x00\xffI4294967296\nt.": list(
		int64(255), int64(256), int64(-2), int64(0), int64(-1<<32), int64(1<<32)),
	"\x80\x03](N\x88\x89C\x01xG?\xf8\x00\x00\x00\x00\x00\x00\x8a\x09\x00\x00\x00\x00\x00\x00\x00\x00\x01e.": list(
		nil, true, false, Other{}, Other{}, Other{}),
	"\x80\x02}q\x01(U\x01aq\x02h\x02X\x01\x00\x00\x00bK\x01u.": &Dict{[]any{"a", "a", "b", int64(1)}},
	"\x80\x02cos\nsystem\nU\x02ls\x85R.":                       &Object{Maker: Global{"os", "system"}, Args: []any{"ls"}},
	"\x80\x04\x8c\x01m\x94\x8c\x01C\x93)\x81h\x00aK\x01K\x02sK\x03b.": &Object{
		Maker: Global{"m", "C"}, State: int64(3), List: List{[]any{"m"}}, Dict: Dict{[]any{int64(1), int64(2)}}},
}

func TestValues(t *testing.T) {
	for text, want := range sound {
		got, err := decode(text)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%q: %v (-want +got):\n%s", text, err, diff)
		}
		for end := range len(text) {
			if _, err := decode(text[:end]); err == nil || !strings.Contains(err.Error(), "truncated") {
				t.Errorf("%q: error %v, want that it is truncated", text[:end], err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		".":                                     "byte 0 of the pickle: an opcode does not find",
		"N(0.":                                  "byte 2 of the pickle: an opcode does not find",
		"}(Nu.":                                 "does not find",
		"NNR.":                                  "does not find",
		"NNa.":                                  "does not find",
		"Nr\xff\xff\xff\x7f.":                   "numbers a value 2147483647",
		"h\x07.":                                "refers to value 7",
		"\x82\x01.":                             "opcode 0x82 is not supported",
		"\x8d\xff\xff\xff\xff\xff\xff\xff\xff.": "truncated",
		"c" + strings.Repeat("x", 300_000):      "does not end",
		strings.Repeat("N0", MaxOpcodes):        "limit of 8000000 opcodes",
	} {
		if _, err := decode(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: error %v, want %q", text, err, want)
		}
	}
}

// FuzzDecode requires that a pickle ends at a STOP, and needs nothing that follows it.
func FuzzDecode(f *testing.F) {
	for text := range sound {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d := NewDecoder(strings.NewReader(text), int64(len(text)), func(id any) (any, error) { return id, nil })
		if _, err := d.Decode(); err != nil {
			return
		}
		if _, err := decode(text[:d.Offset()]); err != nil || text[d.Offset()-1] != opStop {
			t.Errorf("it ends at %d: %v", d.Offset(), err)
		}
	})
}
