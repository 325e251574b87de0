package cli

import "testing"

func TestCustomFormats(t *testing.T) {
	given(t, filled("x", "F32", shape(2), 1+0x1p-13+0x1p-14, -0x1p-139))
	run(t, 0, "convert "+inFile+" x.bin --to E8M13")
	run(t, 0, "convert x.bin "+outFile+" --from e8m13 --to f32")
	holds(t, outFile, filled("data", "F32", shape(2), 1+0x1p-12, -0x1p-139))
	for line, want := range map[string]string{
		"show e5m10 1": `in f16`, "show e2m1fn 1": `in e2m1\n`, "show e4m3b8fnuz 1": `in e4m3fnuz`, "show e4m3b7 1": `in e4m3ieee`,
		"show e3m4fn --bits 0x7e": `value +30\n`, "show e2m2fn --bits 0x0f": `value +7\n`, "show e5m2b10 --bits 0x04": `value +0.001953125\n`,
		"show e3m4fnuz --bits 0x80": `class +nan`, "show e2m1b1 --bits 6": `class +inf`, "eval div e8m13 1 3": `0x0faaab`,
	} {
		stdout, _ := run(t, 0, line)
		matches(t, stdout, want)
	}
	for line, want := range map[string]string{
		"show e12m3 1": `want 1 to 11`, "show e0m3 1": `want 1 to 11`, "show e99m3 1": `want 1 to 11`, "show e4m3x 1": `unknown format`,
		"eval exp e6m9 1": `only in the built-in formats`, "eval add e9m9 1 1": `only if f32 holds`, "debugger gdb --type T=e6m9": `built-in`,
	} {
		_, stderr := run(t, 2, line)
		matches(t, stderr, want)
	}
}
