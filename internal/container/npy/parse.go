package npy

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/container"
)

// A parser reads the one flat dict that a header may be. It does not recurse.
type parser struct {
	rest string
}

func parse(text string) (*Header, error) {
	p := parser{strings.TrimPrefix(text, container.BOM)}
	if !p.accept("{") {
		return nil, p.expected("a dict")
	}
	h := new(Header)
	seen := make(map[string]bool)
	err := p.items("}", func() error {
		key, err := p.string()
		if err != nil {
			return err
		}
		if seen[key] {
			return fmt.Errorf("duplicate key %q in the header", key)
		}
		seen[key] = true
		if !p.accept(":") {
			return p.expected("a colon")
		}
		return p.value(h, key)
	})
	if err != nil {
		return nil, err
	}
	if p.skipSpace(); p.rest != "" {
		return nil, p.expected("only spaces after the dict")
	}
	for _, key := range []string{"descr", "fortran_order", "shape"} {
		if !seen[key] {
			return nil, fmt.Errorf("header has no key %q", key)
		}
	}
	return h, nil
}

func (p *parser) value(h *Header, key string) (err error) {
	switch key {
	case "descr":
		if p.accept("[") {
			return TypeError{"the array holds records, not numbers; save each field as an array of its own", true}
		}
		descr, err := p.string()
		if err != nil {
			return err
		}
		return h.setType(descr)
	case "fortran_order":
		if h.Fortran = p.accept("True"); !h.Fortran && !p.accept("False") {
			return p.expected("True or False")
		}
		return nil
	case "shape":
		h.Shape, err = p.shape()
		return err
	}
	return fmt.Errorf("unknown key %s in the header", container.Quote(key))
}

func (p *parser) shape() ([]int64, error) {
	if !p.accept("(") {
		return nil, p.expected("a shape in parentheses")
	}
	shape := []int64{}
	err := p.items(")", func() error {
		if len(shape) == container.MaxRank {
			return container.ErrRank
		}
		after := strings.TrimLeft(p.rest, "0123456789")
		dim, err := strconv.ParseInt(p.rest[:len(p.rest)-len(after)], 10, 64)
		if err != nil {
			return p.expected("a dimension from 0 to 2^63-1")
		}
		p.rest = strings.TrimPrefix(after, "L") // as Python 2 wrote it
		shape = append(shape, dim)
		return nil
	})
	return shape, err
}

// items calls item at the start of each item of a list that closer ends.
func (p *parser) items(closer string, item func() error) error {
	for !p.accept(closer) {
		if err := item(); err != nil {
			return err
		}
		if !p.accept(",") && !strings.HasPrefix(p.rest, closer) {
			return p.expected(fmt.Sprintf("a comma or %q", closer))
		}
	}
	return nil
}

func (p *parser) string() (string, error) {
	for _, quote := range []string{`'`, `"`} {
		if !p.accept(quote) && !p.accept("u"+quote) { // Python 2 marked its Unicode strings
			continue
		}
		s, rest, closed := strings.Cut(p.rest, quote)
		if !closed {
			return "", p.expected("a closing quote")
		}
		p.rest = rest
		return s, nil
	}
	return "", p.expected("a string")
}

// accept skips spaces, and then token if that comes next.
func (p *parser) accept(token string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *parser) skipSpace() { p.rest = strings.TrimLeft(p.rest, " \t\r\n") }

func (p *parser) expected(what string) error {
	found := "its end"
	if rest := strings.TrimSpace(p.rest); rest != "" {
		found = container.Quote(rest)
	}
	return fmt.Errorf("malformed header: want %s, found %s", what, found)
}
