package family

import (
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
)

// Experts returns the module that holds all the experts of a tensor's layer, such as "model.layers.0.mlp.experts",
// or "" if the tensor belongs to no expert.
func Experts(tensor string) string {
	const word = "experts."
	if strings.HasPrefix(tensor, word) {
		return tensor[:len(word)-1]
	}
	if at := strings.Index(tensor, "."+word); at >= 0 {
		return tensor[:at+len(word)]
	}
	if kind := kindOf(tensor); kind != nil && kind.parent != "" {
		return kind.experts(tensor)
	}
	return ""
}

var expertNumber = lazy.Regexp(`\.experts\.\d+\.`)

// ExpertStack returns a name that is the same for the tensors that loaders stack, one from each numbered expert.
// The name of any other tensor is unchanged.
func ExpertStack(tensor string) string {
	return expertNumber().ReplaceAllLiteralString(tensor, ".experts.*.")
}

// NumberedExpert returns the expert that a tensor belongs to, and the module under which it has that number.
func NumberedExpert(tensor string) (under string, number int, ok bool) {
	const word = ".experts."
	at := strings.LastIndex(tensor, word)
	if at < 0 {
		return "", 0, false
	}
	digits, _, _ := strings.Cut(tensor[at+len(word):], ".")
	n, err := strconv.ParseUint(digits, 10, 16)
	return tensor[:at+len(word)-1], int(n), err == nil
}
