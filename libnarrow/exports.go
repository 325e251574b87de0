package main

// #include "for_python.h"
import "C"

import (
	"context"
	"unsafe"

	"github.com/narrowfloat/narrow/internal/base/version"
	"github.com/narrowfloat/narrow/internal/binding"
	"github.com/narrowfloat/narrow/matmul"
)

//export narrowGoVersion
func narrowGoVersion(text **C.char) C.narrow_status {
	return call(func() error {
		var a arguments
		if a.require("version", text != nil) {
			*text = lasting(version.String())
		}
		return a.err
	})
}

//export narrowGoConvert
func narrowGoConvert(dst unsafe.Pointer, dstSize C.size_t, to *C.char, src unsafe.Pointer, srcSize C.size_t, from *C.char,
	count C.size_t, mode *C.narrow_mode,
) C.narrow_status {
	return call(func() error {
		var a arguments
		out, outType := a.bytes("dst", dst, dstSize), a.view("to", to)
		in, inType := a.bytes("src", src, srcSize), a.view("from", from)
		m := a.mode(mode)
		if a.err != nil {
			return a.err
		}
		return binding.Convert(out, outType, in, inType, int(count), m)
	})
}

//export narrowGoLayoutOf
func narrowGoLayoutOf(array *C.narrow_array, layout *C.narrow_layout) C.narrow_status {
	return call(func() error {
		var a arguments
		header := a.header("array", array)
		if a.require("layout", layout != nil); a.err != nil {
			return a.err
		}
		l, err := header.Layout()
		*layout = C.narrow_layout{
			_type: lasting(l.Type), element_type: lasting(l.ElementType), scale_type: lasting(l.ScaleType),
			size: C.size_t(l.Size), scales_size: C.size_t(l.ScalesSize), scale_rows: C.size_t(l.ScaleRows), scale_cols: C.size_t(l.ScaleCols),
		}
		return err
	})
}

//export narrowGoQuantize
func narrowGoQuantize(dst, src *C.narrow_array, mode *C.narrow_mode) C.narrow_status {
	return call(func() error {
		var a arguments
		out, in, m := a.array("dst", dst), a.array("src", src), a.mode(mode)
		if a.err != nil {
			return a.err
		}
		err := binding.Quantize(out, in, m)
		dst.global_scale = C.float(out.GlobalScale)
		return err
	})
}

//export narrowGoDequantize
func narrowGoDequantize(dst, src *C.narrow_array) C.narrow_status {
	return call(func() error {
		var a arguments
		out, in := a.array("dst", dst), a.array("src", src)
		if a.err != nil {
			return a.err
		}
		return binding.Dequantize(out, in)
	})
}

//export narrowGoMatmul
func narrowGoMatmul(dst, left, right *C.narrow_array, options *C.narrow_matmul_options) C.narrow_status {
	return call(func() error {
		var a arguments
		options = orDefault(options)
		p := binding.Product{Dst: a.array("dst", dst), A: a.array("a", left), B: a.array("b", right)}
		if options.add != nil {
			p.Add = a.array("add", options.add)
		}
		room := a.bytes("warnings", unsafe.Pointer(options.warnings), options.warnings_size)
		if a.err != nil {
			return a.err
		}
		warnings, err := p.Run(context.Background(), matmul.Options{
			Accumulate: matmul.Accumulation(C.GoString(options.accumulate)), Promote: int(options.promote), Threads: int(options.threads),
		})
		lines := ""
		for _, w := range warnings {
			lines += w.Message + "\n"
		}
		putText(room, lines)
		return err
	})
}

//export narrowGoCompare
func narrowGoCompare(got, want *C.narrow_array, tolerance *C.narrow_tolerance, figures *C.narrow_comparison) C.narrow_status {
	return call(func() error {
		var a arguments
		g, w, t := a.array("got", got), a.array("want", want), orDefault(tolerance)
		if a.err != nil {
			return a.err
		}
		c, err := binding.Compare(g, w, binding.Tolerance{
			ULP: unlessZero(t.ulp), Abs: unlessZero(t.atol), Rel: unlessZero(t.rtol), MinSNR: unlessZero(t.min_snr),
			SignedZero: bool(t.allow_signed_zero), Flush: bool(t.allow_flush), NaNBits: bool(t.nan_bits),
		})
		*orDefault(figures) = C.narrow_comparison{
			mismatches: C.int64_t(c.Mismatches), max_ulp: C.double(c.MaxULP), max_abs_error: C.double(c.MaxAbs), snr_db: C.double(c.SNR),
		}
		return err
	})
}

func unlessZero(bound C.double) *float64 {
	if bound == 0 {
		return nil
	}
	return new(float64(bound))
}
