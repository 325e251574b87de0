package htmlreport

import (
	"fmt"
	"html"
	"io"
)

// Write writes the page as one HTML document.
func (p *Page) Write(w io.Writer) error {
	text := "<!doctype html><meta charset=utf-8><title>narrow</title><table>"
	if _, err := io.WriteString(w, text); err != nil {
		return err
	}
	for _, t := range p.Tensors {
		if _, err := fmt.Fprintf(w, "<tr><td>%s<td>%s", html.EscapeString(t.Name), html.EscapeString(fmt.Sprint(t.Results))); err != nil {
			return err
		}
	}
	return nil
}
