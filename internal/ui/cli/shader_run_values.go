package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/gpu/vm"
	"github.com/narrowfloat/narrow/shader"
	"github.com/narrowfloat/narrow/tensorfile"
)

// parseElement returns a scalar of the named type.
func parseElement(name string) (t tensorfile.Tensor, err error) {
	t.DType, err = vm.ScalarName(name)
	t.Format, _ = narrow.ParseFormat(t.DType) // an integer has none
	return t, err
}

func addSpecFlag(cmd *cobra.Command, o *shader.Options) {
	o.Spec, o.SpecByName = map[uint32]any{}, map[string]any{}
	cmd.Flags().Var(parsedValue(func(text string) error {
		for item := range strings.SplitSeq(text, ",") {
			if err := addSpec(o, item); err != nil {
				return err
			}
		}
		return nil
	}), "spec", "set a specialization constant, by its name or\nits id: `NAME=VALUE`")
}

func addSpec(o *shader.Options, text string) error {
	name, value, ok := strings.Cut(text, "=")
	if name, value = strings.TrimSpace(name), strings.TrimSpace(value); !ok || name == "" {
		return errors.New("want ID=VALUE or NAME=VALUE, such as 0=32")
	}
	id, err := strconv.ParseUint(name, 10, 32)
	switch isName := err != nil; {
	case o.SpecByName[name] != nil || !isName && o.Spec[uint32(id)] != nil:
		return fmt.Errorf("constant %s is set twice", name)
	case isName:
		o.SpecByName[name] = value
	default:
		o.Spec[uint32(id)] = value
	}
	return nil
}

// pushFlags gathers the values of --push.
type pushFlags struct {
	inOrder []string
	byName  map[string]any
}

// add takes a list, in which the values that follow NAME=VALUE are more of that member's.
func (p *pushFlags) add(text string) error {
	name := ""
	for item := range strings.SplitSeq(text, ",") {
		switch before, value, isNamed := strings.Cut(item, "="); {
		case isNamed:
			if name = strings.TrimSpace(before); name == "" {
				return fmt.Errorf("%q is not NAME=VALUE, such as n=4096", item)
			} else if p.byName[name] != nil {
				return fmt.Errorf("%s is set twice", name)
			}
			p.byName[name] = value
		case name != "":
			p.byName[name] = fmt.Sprint(p.byName[name], ",", item)
		default:
			p.inOrder = append(p.inOrder, item)
		}
	}
	return nil
}
