package visualizer

import (
	"bytes"
	"encoding/binary"
	"encoding/xml"
	"fmt"
	"math"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

// A node is any element of a natvis file.
type node struct {
	XMLName     xml.Name
	Name        string `xml:",attr"`
	Type        string `xml:",attr"`
	Expression  string `xml:",attr"`
	Condition   string `xml:",attr"`
	IncludeView string `xml:",attr"`
	ExcludeView string `xml:",attr"`
	Text        string `xml:",chardata"`
	Children    []node `xml:",any"`
}

func (n node) all(element string) []node {
	return slices.DeleteFunc(slices.Clone(n.Children), func(child node) bool { return child.XMLName.Local != element })
}

func parseNatvis(t *testing.T, own ...string) map[string]node {
	t.Helper()
	var root node
	check(t, xml.Unmarshal([]byte(generate(t, "natvis", own...)), &root))
	types := map[string]node{}
	for _, n := range root.Children {
		types[n.Name] = n
	}
	return types
}

func TestNatvisFitsTheSchema(t *testing.T) {
	path := save(t, "narrow.natvis", generate(t, "natvis", append(ownNativeTypes, awkwardName+"=f16")...))
	output(t, "xmllint", "--nonet", "--noout", "--schema", testenv.Shared(t, "public", "natvis.xsd"), path)
}

func TestSimpleViewHasNoRows(t *testing.T) {
	items := 0
	var visit func(node)
	visit = func(n node) {
		if isRow := n.XMLName.Local == "Item"; isRow != (n.ExcludeView == "simple") {
			t.Fatalf("%s %s has ExcludeView=%q", n.XMLName.Local, n.Name, n.ExcludeView)
		} else if isRow {
			items++
		}
		for _, child := range n.Children {
			visit(child)
		}
	}
	types := parseNatvis(t)
	visit(types["onnxruntime::MLFloat16"])
	visit(types["__half2"])
	if items != 3*9 {
		t.Errorf("%d rows, want 9 for each of 3 values", items)
	}
}

var (
	placeholder = regexp.MustCompile(`\{(.*?)\}`)
	otherView   = regexp.MustCompile(`^\*this,view\((\w+)\)$`)
	rowNames    = map[string]string{
		"[Negative]": "negative", "[IsNan]": "nan", "[IsFinite]": "finite", "[IsNormal]": "normal", "[Bits]": "bits",
		"[Exponent]": "exponent", "[Biased Exponent]": "biased_exponent", "[Significand]": "significand", "[Fraction]": "fraction",
	}
)

// displayCode returns C++ that prints the first display string of n that applies in a view.
func displayCode(n node, view string) string {
	var b strings.Builder
	for _, display := range n.all("DisplayString") {
		if display.IncludeView != "" && display.IncludeView != view {
			continue
		}
		fmt.Fprintf(&b, "if (%s) {", condition(display))
		expressions := placeholder.FindAllStringSubmatch(display.Text, -1)
		for i, literal := range placeholder.Split(display.Text, -1) {
			fmt.Fprintf(&b, "put(%q);", literal)
			if i == len(expressions) {
				break
			}
			if other := otherView.FindStringSubmatch(expressions[i][1]); other != nil {
				b.WriteString(displayCode(n, other[1]))
			} else {
				fmt.Fprintf(&b, "number(%s);", strings.TrimSuffix(expressions[i][1], ",g"))
			}
		}
		if display.Condition == "" {
			return b.String() + "}\n"
		}
		b.WriteString("} else ")
	}
	return b.String() + "put(\"no display string\");\n"
}

func condition(n node) string {
	if n.Condition == "" {
		return "true"
	}
	return n.Condition
}

// expandCode returns C++ that prints the rows of n.
func expandCode(n node, prefix string) string {
	var b strings.Builder
	for _, item := range n.all("Expand")[0].Children {
		if item.XMLName.Local == "Synthetic" {
			fmt.Fprintf(&b, "put(\"  %s = \"); %s put(\"\\n\"); %s", item.Name, displayCode(item, ""), expandCode(item, item.Name+"."))
			continue
		}
		expression, hex := strings.CutSuffix(item.Text, ",x")
		fmt.Fprintf(&b, "if (%s) row(%q, %s, %t);\n", condition(item), prefix+rowNames[item.Name], expression, hex)
	}
	return b.String()
}

// Each entry becomes a class derived from its type, with the intrinsics as methods. Only the
// choice among display strings and the spelling of numbers are this test's own.
func TestNatvisExpressions(t *testing.T) {
	t.Parallel()
	list, types := subjects(t, lookalikes), parseNatvis(t, ownNativeTypes...)
	var source, calls strings.Builder
	var words bytes.Buffer
	source.WriteString("#include \"natvis.h\"\n")
	for i := range list {
		s := &list[i]
		patterns := s.spread()
		if s.Width == 16 && s.count == 1 && len(s.words) == len(patterns) {
			patterns = everyPattern(16)
		}
		s.words = nil
		for j := range patterns {
			s.words = append(s.words, s.word(patterns, j))
		}
		check(t, binary.Write(&words, binary.LittleEndian, s.words))
		fmt.Fprintf(&calls, "show<Entry%d>(%d);\n", i, len(s.words))

		fmt.Fprintf(&source, "struct Entry%d : %s {\n", i, s.name)
		for _, f := range types[s.name].all("Intrinsic") {
			var parameters []string
			for _, p := range f.all("Parameter") {
				parameters = append(parameters, p.Type+" "+p.Name)
			}
			fmt.Fprintf(&source, "auto %s(%s) { return %s; }\n", f.Name, strings.Join(parameters, ", "), f.Expression)
		}
		fmt.Fprintf(&source, "void print() {\n%s put(\"\\n\");\n%s}\n};\n", displayCode(types[s.name], ""), expandCode(types[s.name], ""))
	}
	fmt.Fprintf(&source, "int main() {\nput(\"----\\n\");\n%sput(\"----\\n\");\n}\n", &calls)
	cmd := exec.CommandContext(t.Context(), compile(t, source.String(), "-g0", "-fsanitize=shift", "-fno-sanitize-recover"))
	cmd.Stdin = &words
	out := regexp.MustCompile(`<\w{16}>`).ReplaceAllStringFunc(outputOf(t, cmd), func(marked string) string {
		bits, _ := strconv.ParseUint(marked[1:17], 16, 64)
		if x := math.Float64frombits(bits); float64(float32(x)) == x {
			return float32Text(x)
		}
		return "inexact"
	})
	compare(t, out, list, sameNumbers)
}
