package tensorfile_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/tensorfile"
)

func wantTable(t *testing.T, f *tensorfile.File, cols int, want ...float64) {
	t.Helper()
	got, shape := must(tensorfile.Read[float64](f, "data")), f.Tensors()[0].Shape
	if fmt.Sprint(got) != fmt.Sprint(want) || !slices.Equal(shape, []int64{int64(len(want) / cols), int64(cols)}) {
		t.Errorf("got %v of shape %v, want %v in %d columns", got, shape, want, cols)
	}
}

var savedTables = map[string]string{
	"commas":               "0.5,-1250.25,3\n100,0.001,-7.75\n",
	"commas and spaces":    "0.5, -1250.25, 3\n100, 0.001, -7.75\n",
	"savetxt":              "# x y z\n5.000e-01 -1.25025e+03 3.000e+00\n1.000e+02 1.000e-03 -7.750e+00\n# end, 2 rows\n",
	"aligned":              "     0.5  -1250.25      3  \n   \n     100     0.001  -7.75\n",
	"tabs":                 "x\ty\tz\n0.5\t-1250.25\t3\n100\t0.001\t-7.75",
	"pandas index":         ",x,y,z\n0,0.5,-1250.25,3\n1,100,0.001,-7.75\n",
	"pandas index, tabs":   "\tx\ty\tz\n7\t0.5\t-1250.25\t3\n3\t100\t0.001\t-7.75\n",
	"pandas, spaces":       " x y z\n0.5 -1250.25 3\n100 0.001 -7.75\n",
	"pandas defaults":      ",0,1,2\n0,0.5,-1250.25,3.0\n1,100.0,0.001,-7.75\n",
	"pandas, no index":     "0,1,2\n0.5,-1250.25,3.0\n100.0,0.001,-7.75\n",
	"pandas, read again":   "Unnamed: 0,x,y,z\n0,0.5,-1250.25,3\n1,100,0.001,-7.75\n",
	"labelled rows":        ",x,y,z\nfirst row,0.5,-1250.25,3\n2026-01-02,100,0.001,-7.75\n",
	"R's write.csv":        "\"\",\"x\",\"y\",\"z\"\n\"1\",0.5,-1250.25,3\n\"2\",100,0.001,-7.75\n",
	"R's write.table":      "\"x\" \"y\" \"z\"\n\"1\" 0.5 -1250.25 3\n\"2\" 100 0.001 -7.75\n",
	"BOM and CRLF":         "\ufeff0.5,-1250.25,3\r\n100,0.001,-7.75\r\n",
	"CR":                   "0.5,-1250.25,3\r100,0.001,-7.75\r",
	"UTF-16":               must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("0.5\t-1250.25\t3\r\n100\t0.001\t-7.75\r\n")),
	"Windows-1252":         "sep=;\nGr\xf6\xdfe;\xb5;z\r\n0,5;-1250,25;3\r\n100;0,001;-7,75\r\n",
	"grouped by points":    "0,5;-1.250,25;3\n100;0,001;-7,75\n",
	"grouped by spaces":    "0,5;\u22121\u00a0250,25;3\n100;0,001;-7,75\n",
	"grouped by commas":    "0.5,\"-1,250.25\",3\n100,0.001,-7.75\n",
	"quoted decimals":      "\"0,5\",\"-1250,25\",3\n100,\"0,001\",\"-7,75\"\n",
	"spaced decimals":      "0,5 -1250,25 3\n100 0,001 -7,75\n",
	"title":                "Run 3; 2026, final,,\n,,\n\"x,\nmm\",y,z\n0.5,-1250.25,3\n,,\n100,0.001,-7.75\n,,\n\n",
	"title with a value":   "Run,3\n2026-01-02\nx,y,z\n0.5,-1250.25,3\n100,0.001,-7.75\n",
	"margins":              ",,,,\n,x,y,z,\n,0.5,-1250.25,3,\n,100,0.001,-7.75,\n",
	"quotes in comments":   "# the \"best\", run\n0.5 -1250.25 3\n  # a \"b\n100 0.001 -7.75\n",
	"index of times":       ",x,y,z\n2026-01-02 03:00:00,0.5,-1250.25,3\n2026-01-02 04:00:00,100,0.001,-7.75\n",
	"two levels of index":  ",,x,y,z\n0,5,0.5,-1250.25,3\n0,6,100,0.001,-7.75\n",
	"pandas, saved twice":  ",Unnamed: 0,x,y,z\n0,0,0.5,-1250.25,3\n1,1,100,0.001,-7.75\n",
	"years as headings":    ",2020,2021,2022\n0,0.5,-1250.25,3\n1,100,0.001,-7.75\n",
	"two levels of header": ",a,a,a\n,1,2,3\n0,0.5,-1250.25,3\n1,100,0.001,-7.75\n",
	"title as wide":        "Results of 2026\nRun no. 3\nx y z\n0.5 -1250.25 3\n100 0.001 -7.75\n",
	"named index":          ",a,a,a\n,x,y,z\nstep,,,\n7,0.5,-1250.25,3\n3,100,0.001,-7.75\n",
	"named indexes":        ",,a,a,a\n,,x,y,z\nrun,step,,,\n0,7,0.5,-1250.25,3\n0,3,100,0.001,-7.75\n",
	"bars":                 "0.5|-1250.25|3\n100|0.001|-7.75\n",
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	for name, content := range savedTables {
		t.Run(name, func(t *testing.T) {
			wantTable(t, open(t, put(t, "in.csv", content), tensorfile.OpenOptions{}), 3, 0.5, -1250.25, 3, 100, 0.001, -7.75)
		})
	}
}

func TestOddTables(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for _, c := range []struct {
		content, warning string
		cols             int
		want             []float64
	}{
		{"NaN,inf,-Infinity\n-nan,-0.0,1E-03\n", "", 3, []float64{nan, inf, -inf, nan, math.Copysign(0, -1), 0.001}},
		{"7", "", 1, []float64{7}},
		{"loss\n1.5\n2\n", "", 1, []float64{1.5, 2}},
		{"1,5\n2,25\n", `"1,5" is read as two numbers`, 2, []float64{1, 5, 2, 25}},
		{"1,234;5,678\n", "1,234 is read as decimal", 2, []float64{1.234, 5.678}},
		{"1.2340;5.678\n", "", 2, []float64{1.234, 5.678}},
		{"0,10\r\n1,7\r\n1,5\r\n", "", 2, []float64{0, 10, 1, 7, 1, 5}},
		{"0\n0.5\n3.0\n", "line 1 is taken for pandas' column numbers", 1, []float64{0.5, 3}},
		{"0.5,1.5\n,\n", "line 2 has only empty cells", 2, []float64{0.5, 1.5}},
		{"Run 3,\nx,y\n0.5,1.5\n,\n2.5,3.5\n", "line 4 has only empty cells", 2, []float64{0.5, 1.5, 2.5, 3.5}},
		{"1.234;0.678\n", "", 2, []float64{1.234, 0.678}},
		{"1.234;0,5\n", "", 2, []float64{1234, 0.5}},
		{"\"1,234\",0.5\n", "", 2, []float64{1234, 0.5}},
		{"0,1,2\n3,4,5\n", "line 1 is read as data", 3, []float64{0, 1, 2, 3, 4, 5}},
		{"0,1\n0.5,1.0\n", "line 1 is taken for pandas' column numbers", 2, []float64{0.5, 1}},
		{"0\n5\n", "line 1 is read as data", 1, []float64{0, 5}},
		{"2020,2021\n0.5,1.5\n", "line 1 is read as data", 2, []float64{2020, 2021, 0.5, 1.5}},
		{"0 5\n1 7\n", "the first column is read as data", 2, []float64{0, 5, 1, 7}},
		{"Results\n1,0.5\n3,0.7\n", "the first column is read as data", 2, []float64{1, 0.5, 3, 0.7}},
		{"Run,A,\n1,0.5,4\n2,0.7,5\n", "", 3, []float64{1, 0.5, 4, 2, 0.7, 5}},
		{"x y z\n0.5  3.0\n", "line 1 is taken for a title", 2, []float64{0.5, 3}},
		{"x,y\nmissing,missing\n1,2\n", "line 2 is taken for a second header", 2, []float64{1, 2}},
		{",0.5,2,\n", "line 1 has empty cells beside", 2, []float64{0.5, 2}},
		{"x,y\n1,2\n#3,4\n", "line 3 starts with #", 2, []float64{1, 2}},
		{"#x y\n1 2\n# run 2\n", "", 2, []float64{1, 2}},
		{"x,y\n,\n1,2\n", "line 2 has only empty cells", 2, []float64{1, 2}},
		{"x,y\n1,2\n,\n", "line 3 has only empty cells", 2, []float64{1, 2}},
		{"1,2\n,\n3,4\n", "line 2 has only empty cells", 2, []float64{1, 2, 3, 4}},
	} {
		f := open(t, put(t, "in.txt", c.content), tensorfile.OpenOptions{})
		wantTable(t, f, c.cols, c.want...)
		if warnings := strings.Join(f.Warnings(), "\n"); !strings.Contains(warnings, c.warning) || (warnings == "") != (c.warning == "") {
			t.Errorf("%q: warnings %q, want %q", c.content, warnings, c.warning)
		}
	}
}

// Each table could be read in two ways that differ in size, so its shape settles the matter.
func TestDoubtfulTables(t *testing.T) {
	for _, c := range []struct {
		content, says string
		cols          int
		want          []float64
	}{
		{"0,31\n-1,24\n", `line 1, column 1: "0,31" may be two numbers or one`, 2, []float64{0, 31, -1, 24}},
		{"1,5\r\n2,25\r\n", `line 1, column 1: "1,5" may be two numbers or one`, 2, []float64{1, 5, 2, 25}},
		{"x,y\n1,5,2,25\n", "line 2, column 1: there are 4 cells under 2 headings", 4, []float64{1, 5, 2, 25}},
		{"0\n0.5\n1.5\n", "line 1, column 1: this row may be data or pandas' column numbers", 1, []float64{0, 0.5, 1.5}},
		{"0,1\n0.1,1.105\n", "line 1, column 1: this row may be data or pandas' column numbers", 2, []float64{0, 1, 0.1, 1.105}},
		{"x,y\n0.5,1.0\n,\n2.5,3.0\n", "line 3, column 1: the row has only empty cells", 2, []float64{0.5, 1, 2.5, 3}},
		{"\"\"\n0.5\n", "line 1, column 1: the row has only empty cells", 1, []float64{0.5}},
		{",x\n#b,2\na,1\n", "line 2, column 1: this may be a comment or a row", 1, []float64{1}},
		{",,Run 3\n0.5,1.5,2.5\n", "line 2, column 1: the first 2 columns have no heading", 1, []float64{2.5}},
		{"\"x\"\n\"1\" 0.5\n\"2\" 0.7\n", "line 2, column 1: this column has no heading and may be R's", 2, []float64{1, 0.5, 2, 0.7}},
	} {
		path, rows := put(t, "in.csv", c.content), int64(len(c.want)/c.cols)
		for _, o := range []tensorfile.OpenOptions{{}, options("", rows+1, int64(c.cols))} {
			_, err := tensorfile.Open(path, o)
			wantError(t, err, "in.csv: ", c.says, fmt.Sprintf("%dx%d", rows, c.cols))
		}
		wantTable(t, open(t, path, options("", rows, int64(c.cols))), c.cols, c.want...)
	}
}

func TestBadTables(t *testing.T) {
	for _, c := range []struct{ content, want string }{
		{"x,y\n\n1,2\n3,4\n5,#DIV/0!\n", `line 5, column 2: "#DIV/0!" is not a number`},
		{"#N/A,#N/A\n1,2\n", `line 1, column 1: "#N/A" is not a number`},
		{"1,two\n3,4\n5,6\n", `line 1, column 2: "two" is not a number`},
		{"1.2.3\n4\n", `line 1, column 1: "1.2.3" is not a number`},
		{"1,2\n1_0,3\n", `line 2, column 1: "1_0" is not a number`},
		{"1,2\n3,4\nTotal,6\n", `line 3, column 1: "Total" is not a number`},
		{"1,2,3\n7,,9\n", "line 2, column 2: the cell is empty"},
		{"1\t2\t3\n7\t\t9\n", "line 2, column 2: the cell is empty"},
		{",2,3\n7,8,9\n", "line 1, column 1: the cell is empty"},
		{"x,y,z\n1.5,2.5,\n4.5,5.5,\n", "line 2, column 3: the cell is missing or empty"},
		{"1,2,3\n1,2\n", "line 2, column 3: the cell is missing or empty"},
		{"1,2\n1,2,3\n", "line 2, column 3: this row goes on past column 2"},
		{"\"1,234\",\"5,678\"\n", `line 1, column 1: "1,234": the comma may mark thousands or decimals`},
		{"7;1.234\n5.678;8\n", `line 1, column 2: "1.234": between semicolons, the point may mark thousands or decimals`},
		{"1,234\t5\n", `line 1, column 1: "1,234": the comma may mark`},
		{"0,5;1\n0.5;2\n", `line 2, column 1: "0.5": other cells have another decimal mark`},
		{"loss\n1,5\n2,25\n", `line 2, column 1: "1,5" may be two numbers or one`},
		{"1,5\n0,05\n", `line 1, column 1: "1,5" may be two numbers or one`},
		{"id,x\n0,5\n1,7\n", "line 2, column 1: this column counts 0, 1, 2… and may be a pandas index"},
		{"0,0.5\n1,7.0\n", "line 1, column 1: this column counts"},
		{"index,x\n7,0.5\n3,1.5\n", "line 2, column 1: this column has the heading index"},
		{" x y\n7 0.5 1\n3 1.5 2\n", "line 2, column 1: this column has no heading and may be a pandas index"},
		{"x y \n7 0.5 1 \n3 1.5 2 \n", "line 2, column 1: this column has no heading"},
		{" x\n0 5\n1 7\n", "line 2, column 1: this column has no heading"},
		{"x\n1,5E-03\n2,5E-03\n", `line 2, column 1: "1,5E-03" may be two numbers`},
		{"x\n1.234,5\n", `line 2, column 1: "1.234,5" may be two numbers`},
		{"1,034.5\n", `line 1, column 1: "1,034.5" may be two numbers`},
		{"-0,5\n", `line 1, column 1: "-0,5" may be two numbers`},
		{"1\n#N/D\n2\n", `line 2, column 1: "#N/D" is not a number`},
		{"x,y\n?,?\n1,2\n", `line 2, column 1: "?" is not a number`},
		{"Err:502\n1\n", `line 1, column 1: "Err:502" is not a number`},
		{"1e400\n", `line 1, column 1: "1e400": it is out of range for f64`},
		{strings.Repeat("1,2\n", 2000) + "3,x\n", `line 2001, column 2: "x" is not a number`},
		{"x,y\n", `line 1, column 1: "x" is not a number, and there is no row of numbers`},
		{",x\n,True\n,False\n", `line 3, column 2: "False" is not a number`},
		{"x,y\none,2\nn,m\n3,4\n", `line 2, column 1: "one" is not a number`},
		{"one,2\n3,4\nx,y\n5,6\n", `line 1, column 1: "one" is not a number`},
		{"\n\n", "the table has no rows"},
		{"1\x00,\x002\x00", "not text"},
		{"1\n\"" + strings.Repeat("2\n", 3<<20), "line 2: the row is over the limit of 4 MiB"},
		{"version https://git-lfs.github.com/spec/v1\nsize 12\n", "Git LFS"},
	} {
		_, err := tensorfile.Open(put(t, "in.csv", c.content), tensorfile.OpenOptions{})
		wantError(t, err, "in.csv: ", c.want)
	}
}

func TestHeaderLongerThanTheSample(t *testing.T) {
	const cols = 30_000
	content := strings.Repeat("long_heading\t", cols-1) + "x\r\n" + strings.Repeat("0.5\t", cols-1) + "y\r\n"
	_, err := tensorfile.Open(put(t, "in.tsv", content), tensorfile.OpenOptions{})
	wantError(t, err, `line 2, column 30000: "y" is not a number`)
}

func TestTableInAGivenFormatAndShape(t *testing.T) {
	path := put(t, "in.csv", "1.00048828125000000000001,1.00048828125\n-3,65519\n")
	wantTable(t, open(t, path, options("f16", 1, 4)), 4, 1+0x1p-10, 1, -3, 65504)
	_, err := tensorfile.Open(path, options("e4m3fn"))
	wantError(t, err, `line 2, column 2: "65519": it is out of range for e4m3fn`)
	_, err = tensorfile.Open(path, options("", 3))
	wantError(t, err, "shape is [2 2], not [3]")
	wantTable(t, open(t, put(t, "in.csv", strings.Repeat("1.4,-6,0.5\n", 3001)), options("e2m1")), 3, slices.Repeat([]float64{1.5, -6, 0.5}, 3001)...)
}

// The numbers lie on, or a hair from, the values and the ties of float32.
func TestTableIsRoundedOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	var numbers []string
	for range 3000 {
		x := new(big.Rat).SetFloat64(math.Ldexp(float64(random.Int32N(1<<random.IntN(26))+1), random.IntN(40)-30))
		hair, _ := new(big.Rat).SetString(fmt.Sprintf("%de-%d", random.IntN(3)-1, 12+random.IntN(30)))
		numbers = append(numbers, x.Add(x, hair).FloatString(random.IntN(46)))
		// As Python and numpy.savetxt print a float32 that has been widened.
		y := float64(float32(math.Ldexp(random.NormFloat64(), random.IntN(160)-90)))
		numbers = append(numbers, fmt.Sprint(y), fmt.Sprintf("%.18e", y), fmt.Sprintf("%.*E", random.IntN(36), y))
	}
	f := open(t, put(t, "in.txt", strings.Join(numbers, "\n")), tensorfile.OpenOptions{ForNarrowing: true})
	values, got := must(tensorfile.Read[float64](f, "data")), make([]float32, len(numbers))
	for rounding, mode := range map[narrow.Rounding]big.RoundingMode{
		narrow.ToNearestEven: big.ToNearestEven, narrow.ToZero: big.ToZero, narrow.ToPositiveInf: big.ToPositiveInf,
	} {
		narrow.Convert(got, values, narrow.Mode{Rounding: rounding})
		for i, number := range numbers {
			exact, _ := new(big.Rat).SetString(number)
			if want, _ := new(big.Float).SetPrec(24).SetMode(mode).SetRat(exact).Float32(); got[i] != want {
				t.Fatalf("%s, %v: got %g, want %g", number, rounding, got[i], want)
			}
		}
	}
}

func TestWriteTables(t *testing.T) {
	halves := narrow.Cast[byte]([]uint16{0, 0x3c00, 0x2e66, 0x8000, 0xfc00, 0x7e00})
	for _, c := range []struct {
		file   string
		tensor tensorfile.Tensor
		data   []byte
		want   string
	}{
		{"o.csv", tensor("w", "f16", 3, 2), halves, "0.0,1\n0.0999755859375,-0.0\n-inf,nan\n"},
		{"o.TSV", tensor("w", "f16", 1, 2, 3), halves, "0.0\t1\t0.0999755859375\n-0.0\t-inf\tnan\n"},
		{"o.txt", tensor("w", "e2m1", 1, 3), []byte{0xf1, 0x03}, "0.5 -6 1.5\n"},
		{"o.csv", tensorfile.Tensor{DType: "i64", Shape: []int64{2}}, narrow.Cast[byte]([]int64{-1, 1<<62 + 1}), "-1\n4611686018427387905\n"},
	} {
		path := filepath.Join(t.TempDir(), c.file)
		save(t, path, []tensorfile.Tensor{c.tensor}, nil, map[string][]byte{c.tensor.Name: c.data})
		if got := string(must(os.ReadFile(path))); got != c.want {
			t.Errorf("%v: got %q, want %q", c.tensor, got, c.want)
		}
	}
}

func FuzzTable(f *testing.F) {
	for _, content := range savedTables {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		in, err := tensorfile.Open(put(t, "in.csv", content), tensorfile.OpenOptions{})
		if err != nil {
			wantError(t, err, "in.csv: ")
			return
		}
		defer in.Close()
		// What is written must read back as the same table.
		path := filepath.Join(t.TempDir(), "out.csv")
		save(t, path, in.Tensors(), nil, map[string][]byte{"data": bytesOf(in, "data")})
		wantTable(t, open(t, path, tensorfile.OpenOptions{}), int(in.Tensors()[0].Shape[1]), must(tensorfile.Read[float64](in, "data"))...)
	})
}
