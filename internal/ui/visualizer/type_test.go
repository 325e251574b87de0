package visualizer

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// awkwardName has what would end a string, a comment or an element in one of the languages, or be taken for a pattern.
const awkwardName = `a<'b', "c">&d]]>--> """ \n \ {e} %s $1 [[.Name]] #f=é😀`

func TestParseType(t *testing.T) {
	for text, want := range map[string]string{
		"H=f16":                       `H f16 [0] 2 ""`,
		" ::my::H = Half : raw.x ":    `my::H f16 [0] 2 "raw.x"`,
		"Eq<a==b>=E5M2:__0":           `Eq<a==b> e5m2 [0] 1 "__0"`,
		"struct ::half_t=f16":         `half_t f16 [0] 2 ""`,
		"structure=f16":               `structure f16 [0] 2 ""`,
		"p.Box[a,b]=f16":              `p.Box[a,b] f16 [0] 2 ""`,
		"P=e2m1x2":                    `P e2m1 [0 4] 1 ""`,
		"P=torch.float4_e2m1fn_x2":    `P e2m1 [0 4] 1 ""`,
		"P=e2m1":                      `P e2m1 [0] 1 ""`,
		"P=E2M3X4":                    `P e2m3 [0 8 16 24] 4 ""`,
		"example.com/p.I=mxint8:Bits": `example.com/p.I mxint8 [0] 1 "Bits"`,
		"T=tf32x2":                    `T tf32 [13 45] 8 ""`,
	} {
		typ, err := ParseType(text)
		if got := fmt.Sprintf("%s %v %v %d %q", typ.Name, typ.Format, typ.shifts(), typ.size(), typ.Field); err != nil || got != want {
			t.Errorf("ParseType(%q) = %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestParseTypeRefuses(t *testing.T) {
	for want, texts := range map[string][]string{
		"want NAME=FORMAT":    {"", "H", "=f16", "H=", "H=:x", "::=f16", "H:f16"},
		"repeat --type":       {"a=f16,b=bf16", "a=f16 b=bf16", "a,b=f16", "a==f16"},
		"NAME must be":        {"a\nb=f16", "a\x00=f16", "\xff=f16", "a\u202eb=f16", "a\uffff=f16"},
		"FIELD must be":       {"H=f16:", "H=f16:0", "H=f16:a b", "H=f16:f()", "H=f16:a..b", `H=f16:x"`, "H=f16:a:b"},
		"did you mean e4m3fn": {"H=fp8", "H=fp8x2"},
		"up to 32 bits":       {"H=f64"},
		"must fill":           {"H=e2m1x3", "H=f16x0", "H=f16x8", "H=e5m2x99999999999999999999"},
	} {
		for _, text := range texts {
			if _, err := ParseType(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("ParseType(%q): %v; want %q", text, err, want)
			}
		}
	}
}

func TestEveryGoTypeIsBuiltIn(t *testing.T) {
	source, err := os.ReadFile("../../../types_gen.go")
	check(t, err)
	var got, want []string
	for _, match := range regexp.MustCompile(`(?m)^type ([A-Z]\w*) struct`).FindAllSubmatch(source, -1) {
		want = append(want, "github.com/narrowfloat/narrow."+string(match[1]))
	}
	for _, typ := range goTypes() {
		got = append(got, typ.Name)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("built in: %q\nwant: %q", got, want)
	}
}

func TestNameStaysText(t *testing.T) {
	own := []string{awkwardName + "=f16"}
	t.Run("natvis", func(t *testing.T) {
		if types := parseNatvis(t, own...); len(types) != len(nativeTypes())+1 || types[awkwardName].Name == "" {
			t.Errorf("%d types, and %q is %+v", len(types), awkwardName, types[awkwardName])
		}
	})
	references(t)
	want := fmt.Sprintf("%x", awkwardName)
	t.Run("gdb", func(t *testing.T) {
		script := save(t, "narrow_gdb.py", generate(t, "gdb", own...))
		hasLines(t, output(t, "gdb", "-nx", "-batch", "-x", script, "-ex", "python print(list(TYPES)[0].encode().hex())"), want)
	})
	t.Run("lldb", func(t *testing.T) {
		script := save(t, "narrow_lldb.py", generate(t, "lldb", own...))
		out := output(t, "lldb", "--no-lldbinit", "--batch", "-o", "command script import "+script, "-o", "type summary list -w narrow")
		if !strings.Contains(out, "\n"+awkwardName+":") {
			t.Errorf("%q is not registered:\n%.1000s", awkwardName, out)
		}
	})
}

// The debuggers are given a spread of the 16-bit codes. Their decoder is given all.
func TestDecoderOnEvery16BitCode(t *testing.T) {
	t.Parallel()
	list := subjects(t, "f16 1 c10::Half\nbf16 1 c10::BFloat16")
	decoder, err := sources.ReadFile("scripts/codes.py")
	check(t, err)
	script := string(decoder) + tables(nativeTypes()) + "print('----')\n"
	for i, s := range list {
		list[i].words = everyPattern(16)
		script += fmt.Sprintf("print(*(expanded(%q, word) for word in range(65536)), sep='\\n')\n", s.name)
	}
	compare(t, output(t, "python3", save(t, "decode.py", script+"print('----')\n")), list, sameText)
}
