package visualizer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

// A reference is a format as NumPy and ml_dtypes know it. Nothing here asks narrow what a code is worth.
type reference struct {
	Width, ExponentBits, FractionBits int
	MinNormal                         float64
	Float32Bits                       []uint32 // of each code; if nil, the code is the top of a float32
	fixed                             bool
}

var loadedReferences struct {
	sync.Mutex
	formats map[string]reference
}

// references skips the test where there are no peers, and in short runs, as no kernel or goroutine is at stake.
func references(t *testing.T) map[string]reference {
	t.Helper()
	if testing.Short() {
		t.Skip("runs other programs")
	}
	loadedReferences.Lock()
	defer loadedReferences.Unlock()
	if loadedReferences.formats == nil {
		var formats map[string]reference
		check(t, json.Unmarshal([]byte(output(t, testenv.Python(t, "ml_dtypes"), "testdata/reference.py")), &formats))
		unsigned, fixed := formats["e4m3fn"], reference{Width: 8, ExponentBits: 1, FractionBits: 6, MinNormal: 1, fixed: true}
		unsigned.Width, unsigned.Float32Bits = 7, unsigned.Float32Bits[:128]
		for code := range 256 {
			fixed.Float32Bits = append(fixed.Float32Bits, math.Float32bits(float32(int8(code))/64))
		}
		formats["ue4m3"], formats["mxint8"] = unsigned, fixed
		formats["tf32"] = reference{Width: 19, ExponentBits: 8, FractionBits: 10, MinNormal: 0x1p-126}
		formats["f32"] = reference{Width: 32, ExponentBits: 8, FractionBits: 23, MinNormal: 0x1p-126}
		loadedReferences.formats = formats
	}
	return loadedReferences.formats
}

// stride is the number of bits that a code takes in a packed type.
func (r reference) stride() int {
	return map[int]int{4: 4, 6: 8, 7: 8, 8: 8, 16: 16, 19: 32, 32: 32}[r.Width]
}

// code returns the code in the lowest place of a word.
func (r reference) code(word uint64) uint64 {
	if r.Float32Bits == nil {
		word >>= 32 - r.Width
	}
	return word & (1<<r.Width - 1)
}

func (r reference) value(code uint64) float64 {
	if r.Float32Bits == nil {
		return float64(math.Float32frombits(uint32(code << (32 - r.Width))))
	}
	return float64(math.Float32frombits(r.Float32Bits[code]))
}

func (r reference) text(code uint64) string {
	return float32Text(r.value(code))
}

// float32Text returns the shortest digits of x. Where two are equally near it takes the even one,
// as NumPy does; strconv alone gives 2^-12 the odd one.
func float32Text(x float64) string {
	mantissa, _, _ := strings.Cut(strconv.FormatFloat(math.Abs(x), 'e', -1, 32), "e")
	even, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', max(len(mantissa)-2, 0), 64), 64)
	text := strconv.FormatFloat(x, 'g', -1, 32)
	if float32(even) == float32(x) {
		text = strconv.FormatFloat(even, 'g', -1, 64)
	}
	return strings.ToLower(strings.TrimPrefix(text, "+"))
}

// rows returns the lines below the summary, with a prefix to each name.
func (r reference) rows(code uint64, prefix string) (lines []string) {
	x := r.value(code)
	finite := !math.IsNaN(x) && !math.IsInf(x, 0)
	exponent := math.Ilogb(max(math.Abs(x), r.MinNormal))
	if r.fixed {
		exponent = 0
	}
	// A NaN is negative if its sign bit is set and it has a twin without.
	sign := uint64(1) << (r.ExponentBits + r.FractionBits)
	negative := code&sign != 0 && (!math.IsNaN(x) || math.IsNaN(r.value(code&^sign)))
	row := func(name string, value any) { lines = append(lines, fmt.Sprintf("  %s%s = %v", prefix, name, value)) }
	row("negative", negative)
	row("nan", math.IsNaN(x))
	row("finite", finite)
	row("normal", finite && (math.Abs(x) >= r.MinNormal || r.fixed && x != 0))
	row("bits", fmt.Sprintf("0x%0*x", (r.Width+3)/4, code))
	if finite {
		row("exponent", exponent)
	}
	row("biased_exponent", code&^sign>>r.FractionBits)
	if finite {
		row("significand", math.Ldexp(math.Abs(x), -exponent))
	}
	row("fraction", code%(1<<r.FractionBits))
	return lines
}

// spread returns every pattern of up to 8 bits, spare bits included. Of a wider format it returns
// the edges of each class with both signs, and seeded others.
func (r reference) spread() (patterns []uint64) {
	if r.Width <= 8 {
		return everyPattern(r.stride())
	}
	one, top := uint64(1)<<r.FractionBits, uint64(1)<<r.ExponentBits-1
	for _, exponent := range []uint64{0, 1, top / 2, top - 1, top} {
		for _, fraction := range []uint64{0, 1, one / 2, one - 1} {
			code := exponent*one + fraction
			patterns = append(patterns, code<<(r.stride()-r.Width), (code|1<<(r.Width-1))<<(r.stride()-r.Width))
		}
	}
	for random := rand.New(rand.NewPCG(1, 2)); len(patterns) < 256; {
		patterns = append(patterns, random.Uint64N(1<<r.stride()))
	}
	return patterns
}

func everyPattern(bits int) (patterns []uint64) {
	for pattern := range uint64(1) << bits {
		patterns = append(patterns, pattern)
	}
	return patterns
}

// A subject is a type in a test program, with the words to store in it.
type subject struct {
	name, format string
	count        int
	reference
	words []uint64
}

// subjects reads lines of a format, a count and names. The first type of each line gets the whole
// spread in each of its places, and the others, which share its decoder, get a part.
func subjects(t *testing.T, table string) (list []subject) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(table)) {
		fields := strings.Fields(line)
		count, err := strconv.Atoi(fields[1])
		check(t, err)
		for i, name := range fields[2:] {
			s := subject{name: strings.ReplaceAll(name, ",", ", "), format: fields[0], count: count, reference: references(t)[fields[0]]}
			patterns := s.spread()
			for j := 0; j < len(patterns); j += 1 + min(i, 1)*len(patterns)/16 {
				s.words = append(s.words, s.word(patterns, j))
			}
			list = append(list, s)
		}
	}
	return list
}

// word packs a different pattern into each place.
func (s subject) word(patterns []uint64, i int) (word uint64) {
	for lane := range s.count {
		word |= patterns[(i*(2*lane+1)+37*lane)%len(patterns)] << (lane * s.stride())
	}
	return word
}

func (s subject) codes(word uint64) (codes []uint64) {
	for lane := range s.count {
		codes = append(codes, s.code(word>>(lane*s.stride())))
	}
	return codes
}

// want returns the summary of a word and then its rows.
func (s subject) want(word uint64) []string {
	codes := s.codes(word)
	if s.count == 1 {
		return append([]string{s.text(codes[0])}, s.rows(codes[0], "")...)
	}
	var texts, rows []string
	for lane, code := range codes {
		texts = append(texts, s.text(code))
		rows = append(append(rows, fmt.Sprintf("  [%d] = %s", lane, s.text(code))), s.rows(code, fmt.Sprintf("[%d].", lane))...)
	}
	return append([]string{"(" + strings.Join(texts, ", ") + ")"}, rows...)
}

// compare checks that out has the lines of each word of each subject, between two lines of dashes.
func compare(t *testing.T, out string, list []subject, same func(got, want string) bool) {
	t.Helper()
	parts := strings.Split(out, "----\n")
	if len(parts) != 3 {
		t.Fatalf("the debugger did not finish:\n%.3000s", out)
	}
	lines := strings.Split(parts[1], "\n")
	for _, s := range list {
		for _, word := range s.words {
			want := s.want(word)
			got := lines[:min(len(want), len(lines))]
			if !slices.EqualFunc(got, want, same) {
				t.Fatalf("%s with bits %#x:\n%s\nwant:\n%s", s.name, word, strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
			lines = lines[len(want):]
		}
	}
	if rest := strings.Join(lines, "\n"); rest != "" {
		t.Fatalf("lines left over: %.500s", rest)
	}
}

func sameText(got, want string) bool { return got == want }

// sameNumbers lets a debugger spell the number in a row in its own way. A summary must match to the letter.
func sameNumbers(got, want string) bool {
	gotName, gotText, _ := strings.Cut(got, " = ")
	wantName, wantText, isRow := strings.Cut(want, " = ")
	if got == want || !isRow || gotName != wantName {
		return got == want
	}
	if strings.HasPrefix(wantText, "0x") {
		a, err := strconv.ParseUint(gotText, 0, 64)
		b, _ := strconv.ParseUint(wantText, 0, 64)
		return err == nil && a == b
	}
	a, errA := strconv.ParseFloat(gotText, 32)
	b, errB := strconv.ParseFloat(wantText, 32)
	return errA == nil && errB == nil && fmt.Sprint(a) == fmt.Sprint(b)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// output runs a program on PATH, and returns what it printed on stdout.
func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	return outputOf(t, exec.CommandContext(t.Context(), testenv.Program(t, program), args...))
}

func outputOf(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil || strings.Contains(stderr.String(), "Traceback") || strings.Contains(stderr.String(), "Python Exception") {
		t.Fatalf("%s: %v\n%.3000s\n%.1000s", cmd.Path, err, &stderr, out)
	}
	return string(out)
}

// save writes a file in a folder of its own.
func save(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(text), 0o666))
	return path
}

func generate(t *testing.T, debugger string, own ...string) string {
	t.Helper()
	text, err := Generate(debugger, declare(own...))
	check(t, err)
	return text
}

// hasLines checks that each wanted text ends a line of out, in order.
func hasLines(t *testing.T, out string, want ...string) {
	t.Helper()
	rest := out
	for _, text := range want {
		var found bool
		if _, rest, found = strings.Cut(rest, text+"\n"); !found {
			t.Fatalf("no %q in its place in:\n%.6000s", text, out)
		}
	}
}
