package cli

import (
	"encoding/hex"
	"maps"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/internal/model/hub/hubtest"
)

// givenTorchFiles makes the folder "in", with files that torch wrote under the given names. It returns what torch
// says of their tensors.
func givenTorchFiles(t *testing.T, files map[string]string) (bytesInHex map[string]string) {
	t.Helper()
	const folder = "../../../tensorfile/testdata/pytorch/"
	described := decode[map[string]map[string]struct{ Bytes string }](t, string(read(t, folder+"want.json")))
	contents, bytesInHex := map[string][]byte{}, map[string]string{}
	for name, source := range files {
		contents[name] = read(t, folder+source)
		for tensor, d := range described[source] {
			bytesInHex[tensor] = d.Bytes
		}
	}
	t.Chdir(t.TempDir())
	for name, content := range contents {
		write(t, "in/"+name, content)
	}
	return bytesInHex
}

func TestTorchShardsBecomeSafetensors(t *testing.T) {
	const first, second = "pytorch_model-00001-of-00002.bin", "pytorch_model-00002-of-00002.bin"
	want := givenTorchFiles(t, map[string]string{first: "nested.pt", second: "clash.pt"})
	write(t, "in/pytorch_model.bin.index.json", []byte(`{"metadata": {"total_size": 1, "total_parameters": 7}, "weight_map": {
		"g.w": "`+first+`", "g.7.0": "`+first+`", "d.1": "`+first+`", "model.w": "`+second+`", "w": "`+second+`"}}`))
	write(t, "in/pytorch_model.fp16.bin", []byte("a variant"))
	write(t, "in/training_args.bin", []byte("settings"))
	run(t, 0, "check in")
	run(t, 0, "convert in out --to f32")
	files := treeOf(t, "out")
	same(t, "files", slices.Sorted(maps.Keys(files)), []string{".narrow-stamp",
		shardOf(1, 2), shardOf(2, 2), "model.safetensors.index.json", "training_args.bin"})
	matches(t, files["model.safetensors.index.json"], `"total_parameters": 7`)
	got := map[string]string{}
	for name, w := range readModel(t, "out") {
		got[name] = hex.EncodeToString(w.Data)
	}
	same(t, "tensors", got, want)
	_, metadata := readSafetensors(t, "out/"+shardOf(1, 2))
	same(t, "metadata", metadata, map[string]string{"format": "pt"})

	run(t, 0, "convert in parts --to f32 --part 0/2")
	run(t, 0, "convert in parts --to f32 --part 1/2")
	same(t, "the output in parts", treeOf(t, "parts"), files)

	_, stderr := run(t, 2, "convert in in/joined.safetensors --to f32")
	matches(t, stderr, "in place of")
	check(t, os.Remove("in/"+second))
	check(t, os.Remove("in/pytorch_model.bin.index.json"))
	_, stderr = run(t, 2, "info in")
	matches(t, stderr, second+`" is missing`)
}

func TestNamesOfTorchFilesInADirectory(t *testing.T) {
	for name, want := range map[string]string{
		"pytorch_model.bin": "model.safetensors", "diffusion_pytorch_model.bin": "diffusion_pytorch_model.safetensors",
		"adapter_model.bin": "adapter_model.safetensors", "consolidated.00.pth": "consolidated.00.safetensors", "last.ckpt": "last.safetensors",
	} {
		t.Run(name, func(t *testing.T) {
			givenTorchFiles(t, map[string]string{name: "nested.pt", "optimizer.pt": "clash.pt"})
			write(t, "in/vocabulary.bin", []byte("bare bytes"))
			run(t, 0, "convert in out --to f16")
			same(t, "files", slices.Sorted(maps.Keys(treeOf(t, "out"))), []string{".narrow-stamp", want, "vocabulary.bin"})
		})
	}
	givenTorchFiles(t, map[string]string{"a.pt": "nested.pt", "a.bin": "clash.pt"})
	_, stderr := run(t, 2, "convert in out --to f16")
	matches(t, stderr, `"a.bin" and "a.pt" would both become`)
}

func TestTorchFilesOfTheHub(t *testing.T) {
	for _, source := range []string{"views.bin", "views-legacy.bin"} {
		t.Run(source, func(t *testing.T) {
			givenTorchFiles(t, map[string]string{"pytorch_model.bin": source})
			hubtest.Start(t, hubtest.Files{"pytorch_model.bin": read(t, "in/pytorch_model.bin")})
			run(t, 0, "convert in local --to f16")
			run(t, 0, "convert "+hubtest.Address+" remote --to f16")
			same(t, "the weights", read(t, "remote/model.safetensors"), read(t, "local/model.safetensors"))
		})
	}
}

func TestTransformersLoadsWhatWasPyTorch(t *testing.T) {
	if testing.Short() {
		t.Skip("an emulated test binary cannot start itself")
	}
	self, err := os.Executable()
	check(t, err)
	for version, python := range map[string]func(*testing.T) string{
		"transformers4": func(t *testing.T) string { return testenv.Python(t, "transformers", "compressed_tensors") },
		"transformers5": func(t *testing.T) string { return testenv.Program(t, "python-transformers5") },
	} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), python(t), "testdata/load_pytorch.py", self, t.TempDir())
			cmd.Env = append(os.Environ(), asCommand+"=1")
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
}
