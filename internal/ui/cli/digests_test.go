package cli

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/block"
)

// Other tests show that outputs are right. This one shows that they stay the same, to the byte, in every layout,
// scheme and container. Users' caches and checksums rely on that, so a change to the record needs a reason.

var recordsDigests = flag.Bool("record-digests", false, "write testdata/digests.txt anew")

// givenEveryKindOfInput writes the inputs that digestCommands names.
func givenEveryKindOfInput(t *testing.T) {
	t.Helper()
	samples, err := filepath.Abs("../../../tensorfile/testdata")
	check(t, err)
	all := t.TempDir()
	check(t, os.CopyFS(filepath.Join(all, "tiny-llama"), os.DirFS("../../../examples/tiny-llama")))
	keepAs := func(name string) { check(t, os.CopyFS(filepath.Join(all, name), os.DirFS("in"))) }

	shards := [][]tensor{{weights("model.embed_tokens.weight", 16, 128), weights("model.norm.weight", 128)}, {weights("lm_head.weight", 16, 128)}}
	for i, part := range []string{"self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"} {
		rows := []int64{128, 128, 128, 130, 256, 256, 128}[i]
		shards[i%2] = append(shards[i%2], weights("model.layers.0."+part+"_proj.weight", rows, 128))
	}
	givenCheckpoint(t, llamaConfig, shards...)
	write(t, "in/tokenizer.json", []byte("{}"))
	keepAs("llama")
	for _, modelType := range []string{"qwen3_moe", "llama4", "gpt_oss"} {
		givenCheckpoint(t, fmt.Sprintf(`"model_type": %q, "hidden_size": 128`, modelType),
			append(stacked(modelType, expertsApart(2, 128, 128)), weights(firstMLP+"gate.weight", 2, 128), weights("vision_tower.fc1.weight", 4, 32)))
		keepAs(modelType)
	}
	givenCheckpoint(t, `"model_type": "gpt2"`, []tensor{weights("h.0.mlp.c_fc.weight", 64, 96), weights("h.0.linear.weight", 4, 64), weights("wte.weight", 4, 64)})
	keepAs("gpt2")

	t.Chdir(all)
	for _, kind := range []string{"quantized", "gguf", "onnx"} {
		check(t, os.CopyFS(kind, os.DirFS(filepath.Join(samples, kind))))
	}
	write(t, "mixed.safetensors", safetensors(normal("a.weight", 0.1, 130, 256), filled("b.weight", "F16", shape(4, 64)),
		weights("conv.weight", 4, 2, 32), weights("a.bias", 130), coded("ids", "U8", shape(4), 1)))
	write(t, "one.safetensors", safetensors(normal("w.weight", 1, 6, 64)))
	write(t, "large.safetensors", safetensors(weights("w.weight", 1100, 1024)))
	write(t, "llama.gguf", ggufFile(ggufKeys{"general.file_type": ggufNumber(0)}, normal("token_embd.weight", 0.1, 8, 64),
		weights("blk.0.attn_q.weight", 8, 128), weights("blk.0.ffn_up_exps.weight", 2, 4, 96), normal("blk.0.attn_norm.weight", 1, 64)))
	a, b := normal("a", 1, 64, 32), weights("b", 8, 4, 2, 4)
	write(t, "graph.data", append([]byte("pad"), a.Data...))
	write(t, "graph.onnx", onnxFile(21, initializer(a, "graph.data"), initializer(b), onnxNode("MatMul x a y"), onnxNode("Conv x b z")))
}

func digestCommands(t *testing.T) (commands []string) {
	// cross adds a command for each way to pick one item from every list.
	var cross func(start string, lists ...string)
	cross = func(start string, lists ...string) {
		if len(lists) == 0 {
			commands = append(commands, strings.Join(strings.Fields(start), " "))
			return
		}
		for item := range strings.SplitSeq(lists[0], ",") {
			cross(start+" "+item, lists[1:]...)
		}
	}
	var names []string
	for _, s := range block.Schemes() {
		names = append(names, s.String())
	}
	schemes := strings.Join(names, ",")
	const (
		formats = "f32,f16,bf16,e4m3fn,e5m2,e2m1"
		special = "fp8-block --layout deepseek,fp8-tensor --layout comfy,mxfp4 --layout gpt-oss"
		options = "nvfp4 --scale-rule max,int4:max,mxfp4 --scale-rule ceil,nvfp4 --rounding stochastic --seed 5,e4m3fn --rounding stochastic," +
			"fp8-block --no-stats,e4m3fn --min-snr 31.5,mxfp4 --min-snr 18.5,fp8-channel --only *o_proj*,f16 --skip *mlp*,q8_0 --dry-run"
	)
	inputs := "llama out,qwen3_moe out,llama4 out,gpt_oss out,gpt2 out,mixed.safetensors out.safetensors,llama.gguf out.gguf,graph.onnx out.onnx"
	cross("convert", inputs, "--to", schemes, ",--layout dense")
	cross("convert", inputs, "--to", formats+","+special)
	cross("convert", "llama out,qwen3_moe out,gpt_oss out,graph.onnx out.onnx", "--for none --to", schemes+","+special)
	cross("convert", "llama out,llama out.safetensors,large.safetensors out.safetensors", "--to", options)
	cross("convert one.safetensors", "out.npy,out.npz,out.npz --compress,out.csv,out.tsv,out.txt,out.bin", "--to", formats+",nvfp4,mxfp4 --layout dense")
	cross("convert", "llama,llama.gguf,graph.onnx,mixed.safetensors", "--dry-run --to", "e4m3fn,f16,fp8-channel,nvfp4,mxint8")
	cross("convert", "llama.gguf,graph.onnx", "out.safetensors --to", "bf16,fp8-tensor")
	write(t, "rows.gguf", ggufFile(ggufKeys{}, normal("long.weight", 0.02, 4, 512), normal("short.weight", 0.02, 4, 96)))
	cross("convert rows.gguf out.gguf", "--to", "q4_0,iq4_xs,q4_k_m,q5_k_m,q6_k")
	cross("convert tiny-llama out.gguf", "--to", "bf16,f16,q8_0")
	cross("sweep", "llama,llama4,gpt_oss,gpt2,mixed.safetensors,llama.gguf,graph.onnx", ",--layout dense,--layout deepseek")

	quantized, err := filepath.Glob("quantized/*")
	check(t, err)
	for _, path := range slices.DeleteFunc(quantized, func(path string) bool { return filepath.Ext(path) == ".json" }) {
		path = filepath.ToSlash(path)
		cross("convert "+path+" out"+filepath.Ext(path), "--to", "bf16,f32,fp8-tensor,nvfp4,mxfp8 --layout dense")
		cross("", "info --stats,check,sweep", path)
	}
	cross("convert", "onnx/runnable.onnx out.onnx,onnx/external.onnx out.onnx", "--to", "f16,bf16")
	return commands
}

func TestOutputsKeepTheirDigests(t *testing.T) {
	if testing.Short() {
		t.Skip("makes hundreds of conversions")
	}
	record, err := filepath.Abs("testdata/digests.txt")
	check(t, err)
	givenEveryKindOfInput(t)
	digest := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:16] }
	var lines []string
	for _, command := range digestCommands(t) {
		args := append(strings.Fields(command), "--json")
		if args[0] == "convert" {
			args = append(args, "--no-sync")
		}
		var stdout strings.Builder
		if Run(args, &stdout, io.Discard) == exitError {
			lines = append(lines, fmt.Sprintf("%-33s %s", "refused", command))
			continue
		}
		outputs, err := filepath.Glob("out*")
		check(t, err)
		files := map[string]string{}
		for _, output := range outputs {
			if output == "out" {
				files = treeOf(t, output)
			} else {
				files[output] = string(read(t, output))
			}
			check(t, os.RemoveAll(output))
		}
		delete(files, ".narrow-stamp") // it depends on the times of the input's files
		var contents strings.Builder
		for _, name := range slices.Sorted(maps.Keys(files)) {
			fmt.Fprintln(&contents, name, digest(files[name]))
		}
		lines = append(lines, fmt.Sprint(digest(contents.String()), " ", digest(timeTaken.ReplaceAllString(stdout.String(), "")), " ", command))
	}
	if *recordsDigests {
		write(t, record, []byte("# output, JSON, command\n"+strings.Join(lines, "\n")+"\n"))
	}
	want := strings.Split(strings.TrimSpace(string(read(t, record))), "\n")[1:]
	same(t, "commands", len(lines), len(want))
	for i := range min(len(lines), len(want)) {
		if lines[i] != want[i] {
			t.Errorf("got  %s\nwant %s", lines[i], want[i])
		}
	}
}
