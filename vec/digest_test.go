package vec_test

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathnames"
)

// A digestRow is a line of a file in testdata.
type digestRow struct {
	function mathnames.Function
	format   narrow.Format
	cases    string
	digest   string
}

func readDigests(t *testing.T, name string, count int) (rows []digestRow) {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(text)), "\n")[1:] {
		cells := strings.Fields(line)
		row := digestRow{cases: "all", digest: cells[len(cells)-1]}
		if len(cells) == 4 {
			row.cases = cells[2]
		}
		if row.function, err = mathnames.Lookup(cells[0]); err != nil {
			t.Fatal(err)
		}
		if row.format, err = narrow.ParseFormat(cells[1]); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
	if len(rows) != count {
		t.Errorf("%s has %d rows, want %d", name, len(rows), count)
	}
	return rows
}

func sameResults(t *testing.T, what string, cases, got, want columns) {
	t.Helper()
	for result := range want {
		for i, code := range want[result] {
			if got[result][i] != code {
				arguments := mapped(cases, func(column []uint64) uint64 { return column[i] })
				t.Errorf("%s: result %d of %#x is %#x, want %#x", what, result, arguments, got[result][i], code)
				return
			}
		}
	}
}

// check holds the scalar form to the digest, and the slice form at each tier to every bit of the scalar's results.
// A format that is no Go type has only the form that the command uses.
func (row digestRow) check(t *testing.T, serialize func(columns) []byte) {
	fn, f := row.function, row.format
	t.Run(fmt.Sprintf("%s in %v on %s", fn.Name, f, row.cases), func(t *testing.T) {
		cases := caseSet(row.cases, f, fn.Arguments)
		var results columns
		if g, ok := goTypes[f]; ok {
			results = g.onScalars(fn, cases)
			atEveryTier(t, func(t *testing.T) { sameResults(t, "on slices", cases, g.prepare(fn, cases).run(), results) })
		} else {
			results = oneByOne(fn, cases, func(a mathnames.Arguments) mathnames.Results { return fn.Eval(f, a) })
		}
		if got := fmt.Sprintf("%x", sha256.Sum256(serialize(results))); got != row.digest {
			t.Errorf("the digest is %s, want %s", got, row.digest)
		}
	})
}

func TestUnaryDigests(t *testing.T) {
	for _, row := range readDigests(t, "unary.tsv", 164) {
		f := row.format
		nan, _ := f.Encode(math.NaN(), narrow.Mode{})
		row.check(t, func(results columns) []byte {
			array := narrow.NewArray(f, len(results[0]))
			for i, code := range results[0] {
				if row.function.Name == "fabs" || f.String() == "e4m3fn" { // only a payload or an overflow makes another NaN
					code = orIfNaN(f, code, nan)
				}
				array.SetBits(i, code)
			}
			return array.Bytes()
		})
	}
}

func orIfNaN(f narrow.Format, code, nan uint64) uint64 {
	if math.IsNaN(f.Decode(code)) {
		return nan
	}
	return code
}

// The digests cover every input, or pair of inputs, of up to 16 bits in all, and otherwise edge values and 5,000 seeded
// cases. f16 and bf16, and FMA in e4m3fn and e5m2, also get a million seeded cases.
func TestMPFRDigests(t *testing.T) {
	thorough := os.Getenv("NARROW_CI") == "1" && !testing.Short()
	for _, row := range readDigests(t, "mpfr.tsv", 1114) {
		everyPair := row.cases == "all" && len(row.function.Arguments) > 1 && row.format.Width() > 6
		if !thorough && (row.cases == "million" || everyPair && row.format.String() != "e5m2") {
			continue
		}
		row.check(t, func(results columns) (data []byte) {
			for i, column := range results {
				for _, value := range column {
					if !row.function.Results[i].Integer {
						value = orIfNaN(row.format, value, math.MaxUint64)
					}
					data = binary.LittleEndian.AppendUint64(data, value)
				}
			}
			return data
		})
	}
}
