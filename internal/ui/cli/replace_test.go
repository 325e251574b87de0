package cli

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
)

// These tests are about what a run may remove, replace or hide.

// beforeRenames calls a function before every rename until the test ends, or stop is called.
func beforeRenames(t *testing.T, before func(atomicfile.RenameKind) error) (stop func()) {
	atomicfile.BeforeRename = before
	stop = func() { atomicfile.BeforeRename = nil }
	t.Cleanup(stop)
	return stop
}

func TestForceSparesWhatIsNotNarrows(t *testing.T) {
	for _, name := range []string{
		"thesis.tex", "data/labels.csv", "lora.safetensors", "original/consolidated.00.pth", "extras/notes.txt",
		"extras/clone/.git/HEAD", "checkpoint-500/optimizer.pt", ".env", "config.json.bak",
	} {
		givenLayers(t)
		run(t, 0, "convert in out --to f16")
		write(t, "out/"+name, []byte("mine"))
		outputs := []string{"out"}
		if os.Symlink("out", "link") == nil {
			outputs = append(outputs, "link")
		}
		done := unchanged(t)
		for _, output := range outputs {
			_, stderr := run(t, 2, "convert in "+output+" --to nvfp4 --force")
			top, _, _ := strings.Cut(strings.TrimPrefix(name, "extras/"), "/")
			matches(t, stderr, `holds "(extras/)?`+top+`"`)
		}
		done()
	}
}

func TestForceRemovesWhatTheStampLists(t *testing.T) {
	givenLayers(t)
	write(t, "in/a b\n.txt", []byte("as copied"))
	run(t, 0, "convert in out --to f16")
	check(t, os.RemoveAll("in"))
	write(t, "in/model.safetensors", safetensors(weights(downProj, 2, 32)))

	write(t, "out/a b\n.txt", []byte("as edited"))
	_, stderr := run(t, 2, "convert in out --to nvfp4 --force")
	matches(t, stderr, `holds "a b\\n.txt"`)
	write(t, "out/a b\n.txt", []byte("as copied"))
	run(t, 0, "convert in out --to nvfp4 --force")
	equalsSingleRun(t, "--to nvfp4")
}

func TestFileThatArrivesDuringTheRunIsSpared(t *testing.T) {
	givenLayers(t)
	run(t, 0, "convert in out --to f16")
	beforeRenames(t, func(atomicfile.RenameKind) error { return os.WriteFile("out/late.txt", nil, 0o666) })
	_, stderr := run(t, 2, "convert in out --to nvfp4 --force")
	matches(t, stderr, `holds "late.txt"`)
	same(t, "the older output", readModel(t, "out")[downProj].DType, "F16")
}

func TestForceSparesPartsOfTheInput(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"in/model.safetensors", "in/2_Dense/model.safetensors", "other/model.safetensors"} {
		write(t, name, safetensors(weights(downProj, 2, 32)))
	}
	write(t, "other/config.json", []byte("{}"))
	outputs := map[string]string{"in/2_Dense": "a part of the input"}
	if os.Symlink("../other/config.json", "in/config.json") == nil {
		outputs["other"] = "holds the input, in/config.json"
	}
	defer unchanged(t)()
	for output, says := range outputs {
		_, stderr := run(t, 2, "convert in "+output+" --to f16 --force")
		matches(t, stderr, says)
	}
}

func TestPermissionsSurvive(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no permission bits")
	}
	modeOf := func(path string) fs.FileMode {
		info, err := os.Stat(path)
		check(t, err)
		return info.Mode().Perm()
	}
	givenLayers(t)
	check(t, os.Mkdir("out", 0o700))
	run(t, 0, "convert in out --to f16 --part 0/2")
	same(t, "the staging folder", modeOf(staged), 0o700)
	run(t, 0, "convert in out --to f16 --part 1/2")
	same(t, "a folder that was empty", modeOf("out"), 0o700)

	modes := map[string]fs.FileMode{"out": 0o750, "out/extras": 0o700, "out/config.json": 0o600, "out/" + shardOf(2, 4): 0o440}
	for path, mode := range modes {
		check(t, os.Chmod(path, mode))
	}
	run(t, 0, "convert in out --to nvfp4 --force")
	for path, mode := range modes {
		same(t, path, modeOf(path), mode)
	}
}

func TestFolderWithTheStagingName(t *testing.T) {
	givenLayers(t)
	mine := map[string]string{"thesis.tex": "mine", "0123456789abcdef0123/model/config.json": "mine"}
	for name, text := range mine {
		write(t, staged+"/"+name, []byte(text))
	}
	run(t, 0, "convert in out --to nvfp4")
	same(t, "the folder", treeOf(t, staged), mine)

	check(t, os.Rename("in", "new.narrow-partial"))
	defer unchanged(t)()
	_, stderr := run(t, 2, "convert new.narrow-partial new --to nvfp4")
	matches(t, stderr, "new.narrow-partial is or holds the input")
}

func TestPlainRunSparesTheWorkOfParts(t *testing.T) {
	good, bad := weights(downProj, 2, 32), filled("z.weight", "BF16", shape(2, 32), nan)
	givenCheckpoint(t, llamaConfig, []tensor{bad}, []tensor{good})
	run(t, 0, "convert in out --to mxfp4 --part 1/2")
	finished := treeOf(t, staged)
	run(t, 2, "convert in out --to mxfp4")
	same(t, "after a run with the same options fails", treeOf(t, staged), finished)
	_, stderr := run(t, 0, "convert in out --to f16")
	matches(t, stderr, "out.narrow-partial holds work .* until you delete it")
	same(t, "after a run with others completes", treeOf(t, staged), finished)
}

func TestResumeChecksTheOutput(t *testing.T) {
	shard := "out/" + shardOf(2, 4)
	for says, damage := range map[string]func(){
		"has 0 bytes":                  func() { write(t, shard, nil) },
		"has changed":                  func() { write(t, shard, make([]byte, len(read(t, shard)))) },
		`"config.json" has 0 bytes`:    func() { write(t, "out/config.json", nil) },
		`tokenizer.json" is missing`:   func() { check(t, os.Remove("out/extras/tokenizer.json")) },
		shardOf(2, 4) + `" is missing`: func() { check(t, os.Remove(shard)) },
	} {
		givenLayers(t)
		run(t, 0, "convert in out --to nvfp4")
		damage()
		for _, flag := range []string{"--resume", "--part 0/2"} {
			_, stderr := run(t, 2, "convert in out --to nvfp4 "+flag)
			matches(t, stderr, says+".*--force")
		}
		run(t, 0, "convert in out --to nvfp4 --resume --force")
		equalsSingleRun(t, "--to nvfp4")
	}
}

func TestZeroedShardIsWrittenAgain(t *testing.T) {
	givenLayers(t)
	run(t, 0, "convert in out --to nvfp4 --part 0/2")
	found, _ := filepath.Glob(staged + "/*/model/" + shardOf(1, 4))
	write(t, found[0], make([]byte, len(read(t, found[0]))))
	run(t, 0, "convert in out --to nvfp4 --resume")
	equalsSingleRun(t, "--to nvfp4")
}

func TestOutputHidesNoWeights(t *testing.T) {
	givenLayers(t)
	w := safetensors(weights(downProj, 2, 32))
	for _, name := range []string{"bare/weights.safetensors", "torch/pytorch_model.bin", "whole/model.safetensors", inFile,
		"unet/diffusion_pytorch_model.safetensors"} {
		write(t, name, w)
	}
	done := unchanged(t)
	for _, arguments := range []string{
		"in in/model.safetensors", "in ./in/../in/model.safetensors", "in/" + shardOf(1, 4) + " in/model.safetensors",
		"bare bare/fp8.safetensors", "in.safetensors in/model.safetensors", "in.safetensors torch/model.safetensors",
		"in in/model.safetensors/", "in.safetensors torch/model.safetensors/",
	} {
		_, stderr := run(t, 2, "convert --force --to e4m3fn "+arguments)
		matches(t, stderr, "loaders would read it in place of")
	}
	done()
	for _, arguments := range []string{"in in/joined.safetensors", "whole whole/model.fp8.safetensors", "in model.safetensors",
		"unet unet/diffusion_pytorch_model.fp8.safetensors"} {
		run(t, 0, "convert --to e4m3fn "+arguments)
	}
}

func TestReadOnlyOutputIsRefusedBeforeTheWork(t *testing.T) {
	if os.Geteuid() <= 0 {
		t.Skip("root may write anywhere, and Windows has no such folders")
	}
	givenLayers(t)
	run(t, 0, "convert in out --to f16")
	for _, folder := range []string{"out", "out/extras"} {
		check(t, os.Chmod(folder, 0o555))
		_, stderr := run(t, 2, "convert in out --to f32 --force")
		matches(t, stderr, "read-only folder")
		absent(t, staged)
		check(t, os.Chmod(folder, 0o755))
	}
}

func TestInterimDataStaysWhileAGraphReadsIt(t *testing.T) {
	const used, unused = "out.onnx.data.narrow-aaaaaaaaaaaa", "out.onnx.data.narrow-bbbbbbbbbbbb"
	w := filled("w", "F32", shape(64, 64))
	givenONNX(t, 13, initializer(w))
	write(t, used, append([]byte("pad"), w.Data...))
	write(t, unused, w.Data)
	write(t, "saved.onnx", onnxFile(13, initializer(w, used)))
	run(t, 0, "convert in.onnx out.onnx --to f16")
	absent(t, unused)
	run(t, 0, "compare saved.onnx in.onnx")
}

// The rival comes at the last moment, after every check that the command makes.
func TestRenameRefusesARival(t *testing.T) {
	for output, command := range map[string]string{
		"out.csv": "convert in.safetensors out.csv --to f16", "out.npz": "convert in.safetensors out.npz --to f16",
		outFile: "convert in.safetensors out.safetensors --to f16", "out.gguf": "convert in.gguf out.gguf --to f16",
		"out.onnx": "convert in.onnx out.onnx --to f16", "out.onnx.data": "convert in.onnx out.onnx --to f16",
		"out.html": "sweep in.safetensors --report out.html", "out.spv": "shader compile a.comp -o out.spv",
		"out.npy": "shader run a.comp --groups 1 --out 0=out.npy:f32:1", "v.npz": "vectors exp e2m1 v.npz",
	} {
		w := filled("w.weight", "F32", shape(2, 32))
		givenExternalONNX(t, w)
		write(t, inFile, safetensors(w))
		write(t, "in.gguf", ggufFile(nil, w))
		write(t, "a.comp", []byte("#version 450\nlayout(binding = 0) buffer B { float y; };\nvoid main() { y = 1; }\n"))
		want := treeOf(t, ".")
		want[output] = "theirs"
		stop := beforeRenames(t, func(atomicfile.RenameKind) error { return os.WriteFile(output, []byte("theirs"), 0o666) })
		_, stderr := run(t, 2, command)
		stop()
		matches(t, stderr, fmt.Sprintf("%s: file already exists", output))
		same(t, command, treeOf(t, "."), want)
	}
}
