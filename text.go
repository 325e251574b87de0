package narrow

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
)

// The scalar types print, and marshal, through these.

func appendValue(b []byte, x float32) []byte { return strconv.AppendFloat(b, float64(x), 'g', -1, 32) }

func format[T Small](s fmt.State, verb rune, x T) {
	value := float32(Float64(x))
	switch {
	case verb == 'v' && s.Flag('#'):
		_, _ = fmt.Fprintf(s, "%T{Bits:%#x}", x, Bits(x))
	case verb == 's' || verb == 'q':
		_, _ = fmt.Fprintf(s, fmt.FormatString(s, verb), appendValue(nil, value))
	default:
		_, _ = fmt.Fprintf(s, fmt.FormatString(s, verb), value)
	}
}

func marshalJSON(x float32) []byte {
	switch {
	case math.IsNaN(float64(x)):
		return []byte(`"NaN"`)
	case x > math.MaxFloat32:
		return []byte(`"Infinity"`)
	case x < -math.MaxFloat32:
		return []byte(`"-Infinity"`)
	}
	return appendValue(nil, x)
}

func unmarshalText[T Small](x *T, text string) error {
	parsed, err := Parse[T](text)
	if err == nil {
		*x = parsed
	}
	return err
}

func unmarshalJSON[T Small](x *T, data []byte) error {
	text := string(data)
	if text == "null" {
		return nil
	}
	if len(text) > 0 && text[0] == '"' {
		if err := json.Unmarshal(data, &text); err != nil {
			return err
		}
	}
	return unmarshalText(x, text)
}
