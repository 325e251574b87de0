package narrow_test

import (
	"bufio"
	"compress/gzip"
	"math"
	"math/big"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func format(name string) narrow.Format { return must(narrow.ParseFormat(name)) }

type goldenCase struct {
	format narrow.Format
	mode   narrow.Mode
}

type goldenRows struct {
	inputs []float64
	codes  []uint64
}

func readGolden(t *testing.T) map[goldenCase]*goldenRows {
	file := must(os.Open("testdata/round.tsv.gz"))
	defer func() { _ = file.Close() }()
	lines := bufio.NewScanner(must(gzip.NewReader(file)))
	lines.Scan()
	cases, count := map[goldenCase]*goldenRows{}, 0
	for ; lines.Scan(); count++ {
		cells := strings.Split(lines.Text(), "\t")
		c := goldenCase{format(cells[0]), narrow.Mode{Saturate: cells[2] == "yes"}}
		if err := c.mode.Rounding.UnmarshalText([]byte(cells[1])); err != nil {
			t.Fatal(err)
		}
		if cases[c] == nil {
			cases[c] = &goldenRows{}
		}
		rows := cases[c]
		rows.inputs = append(rows.inputs, math.Float64frombits(must(strconv.ParseUint(cells[3], 16, 64))))
		rows.codes = append(rows.codes, must(strconv.ParseUint(cells[4], 16, 64)))
	}
	if count != 315588 {
		t.Fatalf("read %d rows: %v", count, lines.Err())
	}
	return cases
}

// Each row goes in by every door that can take its input.
func TestGoldenRounding(t *testing.T) {
	for c, rows := range readGolden(t) {
		fromF64, fromF32 := narrow.NewArray(c.format, len(rows.inputs)), narrow.NewArray(c.format, len(rows.inputs))
		singles := make([]float32, len(rows.inputs))
		for i, x := range rows.inputs {
			singles[i] = float32(x)
		}
		narrow.Pack(fromF64, rows.inputs, c.mode)
		narrow.Pack(fromF32, singles, c.mode)

		for i, x := range rows.inputs {
			expect := func(door string, got uint64) {
				if got != rows.codes[i] {
					t.Fatalf("%v %+v: %s of %x gives %#x, want %#x", c.format, c.mode, door, x, got, rows.codes[i])
				}
			}
			code, _ := c.format.Encode(x, c.mode)
			expect("Encode", code)
			expect("Pack of float64", fromF64.Bits(i))
			if float64(singles[i]) == x {
				expect("Pack of float32", fromF32.Bits(i))
			}
			if x != 0 && x == math.Trunc(x) && math.Abs(x) < 1<<63 {
				code, _ = c.format.EncodeInt(int64(x), c.mode)
				expect("EncodeInt", code)
			}
			if !math.IsNaN(x) && (!testing.Short() || i%16 == 0) {
				code, _, _ = c.format.Parse(strconv.FormatFloat(x, 'x', -1, 64), c.mode)
				expect("Parse of hex", code)
				if i%8 == 0 {
					code, _, _ = c.format.Parse(big.NewFloat(x).Text('e', 770), c.mode)
					expect("Parse of every digit", code)
				}
			}
		}
	}
}
