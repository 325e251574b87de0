package text

import (
	"errors"
	"strconv"
	"strings"
	"testing"
)

// FuzzRead requires that a table, if it is accepted, fills its shape.
func FuzzRead(f *testing.F) {
	for _, content := range []string{
		",0,1\n0,0.5,1.0\n1,2.0,nan\n", "Run 3;;\n;;\nx;y;z\r\n0,5;-1.250,25;3\r\n", "# a \"b\n 1 2\n3 4\n", "\"x\"\t\"y\"\n\"1\"\t5\t6\n\"2\"\t7\t8\n",
		"index,x\n7,1\n", ",Unnamed: 0,x\na,0,\"1,234.5\"\n#N/A,\n", "\xff\xfe1\x00|\x002\x00\r\x00",
	} {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		var n int64
		table, err := Read(strings.NewReader(content), int64(len(content)), func(number string) error {
			n++
			_, err := strconv.ParseFloat(number, 64)
			return errors.Unwrap(err)
		})
		if err == nil && (n == 0 || n != table.Rows*table.Cols || n > int64(len(content))/2+1) {
			t.Errorf("%d numbers in %d rows of %d", n, table.Rows, table.Cols)
		}
	})
}
