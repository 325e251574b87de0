package main

// #include "for_python.h"
import "C"

import (
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/narrowfloat/narrow/internal/binding"
)

func (a *arguments) settings(what string, first *C.narrow_setting, count C.size_t) map[string]string {
	byName := map[string]string{}
	for _, s := range listOf(a, what, first, count) {
		name := C.GoString(s.name)
		if _, again := byName[name]; again {
			a.err = fmt.Errorf("%s has %q twice", what, name)
		}
		a.require("a name or a value in "+what, s.name != nil && s.value != nil)
		byName[name] = C.GoString(s.value)
	}
	return byName
}

//export narrowGoShaderLoad
func narrowGoShaderLoad(code unsafe.Pointer, size C.size_t, options *C.narrow_shader_options, shader *C.narrow_shader) C.narrow_status {
	return call(func() error {
		var a arguments
		o := orDefault(options)
		source := binding.ShaderSource{
			Code: slices.Clone(a.bytes("code", code, size)), Path: []byte(C.GoString(o.path)), Entry: C.GoString(o.entry),
			Defines: a.settings("defines", o.defines, o.define_count), Spec: a.settings("spec", o.spec, o.spec_count),
			SubgroupSize: int(o.subgroup_size), Accumulate: C.GoString(o.accumulate),
		}
		if a.require("shader", shader != nil); a.err != nil {
			return a.err
		}
		handle, err := source.Load()
		*shader = C.narrow_shader(handle)
		return err
	})
}

//export narrowGoShaderRun
func narrowGoShaderRun(shader C.narrow_shader, dispatch *C.narrow_dispatch) C.narrow_status {
	return call(func() error {
		var a arguments
		if !a.require("dispatch", dispatch != nil) {
			return a.err
		}
		d := binding.Dispatch{
			Shader: binding.Handle(shader), Values: a.settings("values", dispatch.values, dispatch.value_count),
			Threads: int(dispatch.threads), Check: bool(dispatch.check), Robust: bool(dispatch.robust), Timeout: float64(dispatch.timeout),
		}
		d.Trap, d.Trace = C.GoString(dispatch.trap), (*[3]uint32)(unsafe.Pointer(dispatch.trace))
		room := a.bytes("log", unsafe.Pointer(dispatch.log), dispatch.log_size)
		for axis, n := range dispatch.groups {
			d.Groups[axis] = uint32(n)
		}
		var arrays []*binding.Array
		for _, b := range listOf(&a, "bindings", dispatch.bindings, dispatch.binding_count) {
			a.require("the name of a binding", b.name != nil)
			d.Names, arrays = append(d.Names, C.GoString(b.name)), append(arrays, a.array(C.GoString(b.name), &b.array))
		}
		if a.err != nil {
			return a.err
		}
		log, err := d.Run(context.Background(), arrays)
		putText(room, log)
		return err
	})
}
