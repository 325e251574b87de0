package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/narrowfloat/narrow/internal/base/warning"
)

// A Number is a float64 whose JSON form is "NaN", "Infinity" or "-Infinity" when it is not finite.
type Number float64

// MarshalJSON implements [json.Marshaler].
func (n Number) MarshalJSON() ([]byte, error) {
	switch x := float64(n); {
	case math.IsNaN(x):
		return []byte(`"NaN"`), nil
	case math.IsInf(x, 1):
		return []byte(`"Infinity"`), nil
	case math.IsInf(x, -1):
		return []byte(`"-Infinity"`), nil
	default:
		return json.Marshal(x)
	}
}

// JSON writes v as one indented document that is as safe to print as the result of [Escape].
// An object gains the warnings as its last key.
func JSON(w io.Writer, v any, warnings []warning.Warning) error {
	text, err := encode(v)
	if err != nil {
		return err
	}
	if members, isObject := strings.CutSuffix(text, "\n}\n"); isObject {
		more, err := encode(map[string]any{"warnings": append([]warning.Warning{}, warnings...)})
		if err != nil {
			return err
		}
		text = members + "," + strings.TrimPrefix(more, "{")
	}
	return writeEscaped(w, text)
}

// PlainJSON is [JSON] for a file, which has no warnings.
func PlainJSON(w io.Writer, v any) error {
	text, err := encode(v)
	if err != nil {
		return err
	}
	return writeEscaped(w, text)
}

func writeEscaped(w io.Writer, text string) error {
	// The encoder lets DEL, C1 controls and bidirectional overrides through. They can only be inside strings.
	out := bufio.NewWriter(w)
	for _, r := range text {
		if r == '\n' || strconv.IsGraphic(r) {
			_, _ = out.WriteRune(r) // Flush reports any error
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
	return out.Flush()
}

func encode(v any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(v)
	return text.String(), err
}

// dimensions keeps the shape of a scalar from becoming null.
func dimensions(shape []int64) []int64 {
	if shape == nil {
		return []int64{}
	}
	return shape
}
