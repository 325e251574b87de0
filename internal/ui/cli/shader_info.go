package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/ui/report"
	"github.com/narrowfloat/narrow/shader"
)

func newShaderInfo() *cobra.Command {
	var source shaderFlags
	var options shader.Options
	cmd := &cobra.Command{
		Use:   "info IN",
		Short: "List what a shader takes",
		Long: `List the entry points, bindings, push constants and specialization constants of
a shader, with the names that run takes. IN is a SPIR-V module, or GLSL source.`,
		Example: "  narrow shader info shader/testdata/example.comp",
		Args:    arguments(1, "IN"),
		RunE: func(cmd *cobra.Command, args []string) error {
			data, err := source.read(cmd, args[0])
			if err != nil {
				return err
			}
			info, err := shader.Describe(data, options)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return printResult(cmd, shaderInfo(info))
		},
	}
	addSpecFlag(cmd, &options)
	source.add(cmd)
	addJSONFlag(cmd)
	return cmd
}

type shaderInfo shader.Info

func (info shaderInfo) Document() any { return info }

func (info shaderInfo) Text(style report.Style) string {
	var parts []string
	table := func(titles ...string) *report.Table {
		t := &report.Table{}
		for _, title := range titles {
			t.Columns = append(t.Columns, report.Column{Title: title, Right: title == "offset" || title == "stride"})
		}
		return t
	}
	add := func(t *report.Table, rows int) {
		if rows > 0 {
			parts = append(parts, t.Text(style))
		}
	}
	entries := table("entry point", "workgroup")
	for _, e := range info.Entries {
		entries.Row(e.Name, fmt.Sprintf("%dx%dx%d", e.WorkgroupSize[0], e.WorkgroupSize[1], e.WorkgroupSize[2]))
	}
	add(entries, len(info.Entries))

	bindings := table("binding", "name", "type", "offset", "stride")
	for _, r := range info.Resources {
		bindings.Row(shader.Binding{Set: r.Set, Binding: r.Binding}.String(), resourceName(r), resourceKind(r))
		addMembers(bindings, []string{""}, "  ", r.Members)
	}
	add(bindings, len(info.Resources))

	push := table("push constant", "type", "offset", "stride")
	addMembers(push, nil, "", info.Push)
	add(push, len(info.Push))

	constants := table("spec id", "name", "type", "value")
	for _, c := range info.Constants {
		constants.Row(fmt.Sprint(c.ID), c.Name, c.Type, c.Value)
	}
	add(constants, len(info.Constants))
	return strings.Join(parts, "\n")
}

func resourceName(r shader.Resource) string {
	name := strings.TrimSpace(r.Block + " " + r.Name)
	if r.Count != 1 {
		name += dimension(int64(r.Count))
	}
	return name
}

func resourceKind(r shader.Resource) string {
	kind := r.Kind
	if image := r.Image; image != nil {
		if kind += fmt.Sprintf("%dD", image.Dimensions); image.Arrayed {
			kind += "Array"
		}
		kind += " of " + cmp.Or(image.Format, image.Type)
	}
	switch {
	case r.ReadOnly && (r.Kind == "storage" || r.Kind == "image"):
		return "readonly " + kind
	case r.WriteOnly:
		return "writeonly " + kind
	}
	return kind
}

func dimension(n int64) string { return "[" + strings.TrimPrefix(strconv.FormatInt(n, 10), "0") + "]" }

// addMembers adds a row for each member, after the cells of lead, and those of a structure below it.
func addMembers(t *report.Table, lead []string, indent string, members []shader.Member) {
	for _, m := range members {
		dtype, stride := m.Type, ""
		for i, n := range m.Shape {
			dtype, stride = dtype+dimension(n), cmp.Or(stride, fmt.Sprint(m.Strides[i]))
		}
		t.Row(append(lead[:len(lead):len(lead)], indent+m.Name, dtype, fmt.Sprint(m.Offset), stride)...)
		addMembers(t, lead, indent+"  ", m.Members)
	}
}
