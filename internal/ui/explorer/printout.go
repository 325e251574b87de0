package explorer

import (
	"errors"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
)

var (
	// prompt matches what comes along when a printout is copied from Python or IPython, and the name in an assignment.
	prompt = lazy.Regexp(`^\s*((>>>|In \[\d+\]:).*\n)*(Out\[\d+\]:|[A-Za-z_]\w* *=)?`)
	// opening matches the calls whose arguments are their values, which those of np.arange or torch.Tensor are not.
	opening = lazy.Regexp(`\b([a-z]+\.)*(tensor|[aA]rray|matrix|memmap|(b?float|u?int)\d+)\(`)
	// remark matches what a printout says beside the numbers, and has no bearing on their values.
	remark = lazy.Regexp(`\b(dtype|device|requires_grad|grad_fn|weak_type)=[^\s,)]+|Parameter containing:`)
	// shortened matches the dots that NumPy, torch and pandas print in place of the middle of a long array.
	shortened = lazy.Regexp(`\.\.\.|…|\s\.\.\s`)
)

// withoutPython removes the words that NumPy and torch put around the numbers of an array or a scalar. Brackets and commas stay.
func withoutPython(text string) string {
	return remark().ReplaceAllString(opening().ReplaceAllString(prompt().ReplaceAllString(text, ""), ""), "")
}

// bareScalar returns the number in a printout such as np.float32(0.1) or tensor([2.5]), and any other text as it is.
func bareScalar(text string) string {
	if !opening().MatchString(text) {
		return text
	}
	return strings.Trim(withoutPython(text), " \n,[])")
}

// checkPrintout refuses a printout whose numbers are not the values of its array.
func checkPrintout(text string) error {
	switch {
	case shortened().MatchString(text):
		return errors.New(`this printout leaves numbers out at "...", and the scales depend on them; ` +
			"in Python, print(x.tolist()) gives them all, and print(x[0].tolist()) those of a matrix's first row")
	case strings.Contains(text, "dtype: "):
		return errors.New("pandas prints an index beside each number; print(x.tolist()) gives the numbers alone")
	}
	return nil
}
