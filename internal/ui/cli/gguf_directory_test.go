package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/container/gguf"
)

// givenTinyWithTokenizer copies a model of package forward's to "in".
func givenTinyWithTokenizer(t *testing.T, name string) {
	t.Helper()
	tokenizer := read(t, "../../../examples/tiny-llama/tokenizer.json")
	givenTiny(t, name)
	write(t, "in/tokenizer.json", tokenizer)
	write(t, "text.txt", []byte(strings.Repeat(phrase, 30)))
}

func replaceIn(t *testing.T, path, old, replacement string) {
	t.Helper()
	text := string(read(t, path))
	if !strings.Contains(text, old) {
		t.Fatalf("%s has no %q", path, old)
	}
	write(t, path, []byte(strings.Replace(text, old, replacement, 1)))
}

func ggufHeader(t *testing.T, path string) *gguf.Header {
	t.Helper()
	data := string(read(t, path))
	h, err := gguf.ReadHeader(strings.NewReader(data), int64(len(data)))
	check(t, err)
	return h
}

func hasGGUFKeys(t *testing.T, path string, want map[string]string) {
	t.Helper()
	h := ggufHeader(t, path)
	for name, value := range want {
		got := "none"
		if key, ok := h.Key(name); ok {
			got, _ = key.Text()
			got = cmp.Or(got, strings.Join(key.Texts(), ","))
		}
		same(t, name, got, value)
	}
}

func ggufTypes(t *testing.T, path string) map[string]string {
	t.Helper()
	types := map[string]string{}
	for _, tensor := range ggufHeader(t, path).Tensors {
		types[tensor.Name] = tensor.Type.String()
	}
	return types
}

func TestAGGUFScoresAsItsDirectoryDoes(t *testing.T) {
	for _, name := range []string{"llama", "gemma3", "mixtral", "qwen3-moe-stacked", "gpt2-by-depth"} {
		t.Run(name, func(t *testing.T) {
			givenTinyWithTokenizer(t, name)
			run(t, 0, "convert in exact.gguf --to f32 --no-sync")
			run(t, 0, "convert in q8.gguf --to q8_0 --no-sync")
			for _, line := range []string{"exact.gguf in", "in exact.gguf --text text.txt"} {
				if kl := scored(t, line)["kl"].(float64); !(kl < 1e-6) {
					t.Errorf("%s: the KL is %g", line, kl)
				}
			}
			// The files alone must give the same text.
			got, want := scored(t, "q8.gguf exact.gguf --text text.txt"), scored(t, "q8.gguf in --text text.txt")
			for _, key := range []string{"kl", "perplexity"} {
				if ratio := got[key].(float64) / want[key].(float64); !(ratio > 0.98 && ratio < 1.02) {
					t.Errorf("%s is %v beside a GGUF, and %v beside the directory", key, got[key], want[key])
				}
			}
		})
	}
}

func TestAQuantizedDirectoryBecomesAGGUF(t *testing.T) {
	givenTinyWithTokenizer(t, "llama-biased")
	run(t, 0, "convert in fp8 --to fp8-channel --no-sync")
	stdout, _ := run(t, 0, "convert fp8 out.gguf --to q8_0 --no-sync --json --set *.self_attn.k_proj=f16 --set blk.1.attn_v.weight=bf16 --skip *.mlp.up_proj.*")
	matches(t, stdout, `"from": ?"fp8-channel"`)
	types := ggufTypes(t, "out.gguf")
	for name, want := range map[string]string{
		"blk.0.attn_q.weight": "q8_0", "blk.1.attn_k.weight": "f16", "blk.1.attn_v.weight": "bf16", "blk.0.ffn_up.weight": "f32",
		"blk.0.attn_k.bias": "f32", "blk.0.attn_norm.weight": "f32",
	} {
		same(t, name, types[name], want)
	}
	run(t, 0, "convert fp8 dense --to f32 --no-sync")
	run(t, 0, "convert fp8 direct.gguf --to f32 --no-sync")
	run(t, 0, "convert dense indirect.gguf --to f32 --no-sync")
	same(t, "decoded on the way", read(t, "direct.gguf"), read(t, "indirect.gguf"))
}

func TestATiedHeadIsWrittenOnce(t *testing.T) {
	givenTinyWithTokenizer(t, "llama")
	replaceIn(t, "in/config.json", `"tie_word_embeddings": false`, `"tie_word_embeddings": true`)
	run(t, 0, "convert in differs.gguf --to f16 --no-sync")
	same(t, "a head that differs", ggufTypes(t, "differs.gguf")["output.weight"], "f16")

	tensors, _ := readSafetensors(t, "in/model.safetensors")
	all := []tensor{filled("vision_tower.weight", "F32", shape(2, 2))}
	for name, kept := range tensors {
		if name == "lm_head.weight" {
			kept.Data = tensors["model.embed_tokens.weight"].Data
		}
		all = append(all, kept)
	}
	write(t, "in/model.safetensors", safetensors(all...))
	_, stderr := run(t, 0, "convert in copy.gguf --to f16 --no-sync")
	same(t, "a copy", ggufTypes(t, "copy.gguf")["output.weight"], "")
	matches(t, stderr, `leaves\s+out\s+1\s+tensor,\s+such\s+as\s+"vision_tower.weight"`)
}

func TestSpecialTokensAndChatTemplatesInGGUF(t *testing.T) {
	givenTinyWithTokenizer(t, "llama")
	const ids, template = "tokenizer.ggml.", "tokenizer.chat_template"
	convertsTo := func(want map[string]string) {
		t.Helper()
		run(t, 0, "convert in out.gguf --to f16 --no-sync --force")
		hasGGUFKeys(t, "out.gguf", want)
	}
	convertsTo(map[string]string{
		ids + "bos_token_id": "1", ids + "eos_token_id": "2", ids + "padding_token_id": "0", ids + "add_bos_token": "true", ids + "add_eos_token": "false",
		template: "none", "general.file_type": "1", "llama.attention.head_count_kv": "2",
	})
	_, stderr := run(t, 0, "convert in same.gguf --to bf16 --no-sync")
	same(t, "called a copy", strings.Contains(stderr, "copy"), false)
	hasGGUFKeys(t, "same.gguf", map[string]string{"general.file_type": "32"})
	write(t, "in/generation_config.json", []byte(`{"temperature": 0.6, "top_k": 20}`))
	write(t, "in/special_tokens_map.json", []byte(`{"unk_token": "<unk>", "eos_token": "a"}`))
	write(t, "in/tokenizer_config.json", []byte("\ufeff"+`{"eos_token": {"content": "."}, "pad_token": null, "add_eos_token": true,
		"chat_template": [{"name": "default", "template": "plain"}, {"name": "tool-use", "template": "tools"}]}`))
	convertsTo(map[string]string{
		ids + "eos_token_id": "5", ids + "unknown_token_id": "0", ids + "add_eos_token": "true", "general.sampling.temp": "0.6", "general.sampling.top_k": "20",
		template: "plain", template + ".tool_use": "tools", template + "s": "tool_use",
	})
	check(t, os.Mkdir("in/additional_chat_templates", 0o777))
	write(t, "in/additional_chat_templates/rag.jinja", []byte("documents"))
	write(t, "in/chat_template.jinja", []byte("a\r\nb"))
	convertsTo(map[string]string{template: "a\nb", template + ".rag": "documents", template + "s": "rag"})
}

func TestWhatLlamaCppWouldRunWronglyIsRefused(t *testing.T) {
	for _, c := range []struct{ model, file, old, replacement, says string }{
		{"llama", "config.json", `"llama",`, `"olmo",`, `the architecture "olmo"`},
		{"llama", "config.json", `"silu"`, `"gelu_new"`, `no llama model with its activation function`},
		{"llama", "tokenizer.json", `"split": false`, `"split": true`, `tokenizer.json: .* a Metaspace that splits`},
		{"qwen3", "config.json", `"rope_type": "yarn"`, `"rope_type": "yarn", "beta_fast": 2`, `no qwen3 model with its rotary scaling \(yarn\)`},
		{"qwen3-moe", "config.json", `"norm_topk_prob": false`, `"norm_topk_prob": true`, `a dense MLP in layer 0`},
		{"gemma2", "config.json", `"attn_logit_softcapping": 2.0`, `"attn_logit_softcapping": null`, `no cap`},
		{"gemma2", "config.json", "\"sliding_attention\",\n    \"full_attention\"", `"full_attention", "sliding_attention"`, `follow no period`},
		{"llama-biased", "config.json", `"llama",`, `"qwen2",`, `no qwen2 model with a bias such as ".*o_proj.bias"`},
	} {
		t.Run(c.says, func(t *testing.T) {
			givenTinyWithTokenizer(t, c.model)
			replaceIn(t, filepath.Join("in", c.file), c.old, c.replacement)
			defer unchanged(t)()
			_, stderr := run(t, 2, "convert in out.gguf --to f16")
			matches(t, strings.Join(strings.Fields(stderr), " "), c.says)
		})
	}
	givenTiny(t, "llama")
	_, stderr := run(t, 2, "convert in out.gguf --to f16")
	matches(t, stderr, "has no tokenizer.json")
}

// rewriteGGUF copies in.gguf to out.gguf with a change to its header.
func rewriteGGUF(t *testing.T, change func(*gguf.Header)) {
	t.Helper()
	data, h := read(t, "in.gguf"), ggufHeader(t, "in.gguf")
	change(h)
	old := slices.Clone(h.Tensors)
	header, size, err := h.Encode()
	check(t, err)
	out := append(header, make([]byte, int(size)-len(header))...)
	for i, tensor := range h.Tensors {
		copy(out[tensor.Offset:], data[old[i].Offset:][:tensor.Size])
	}
	write(t, "out.gguf", out)
}

func withKey(key gguf.Key) func(*gguf.Header) {
	return func(h *gguf.Header) {
		h.Keys = append(slices.DeleteFunc(h.Keys, func(old gguf.Key) bool { return old.Name == key.Name }), key)
	}
}

func TestAGGUFThatCannotBeScoredIsRefused(t *testing.T) {
	givenTinyWithTokenizer(t, "llama")
	run(t, 0, "convert in in.gguf --to f16 --no-sync")
	for says, change := range map[string]func(*gguf.Header){
		`the architecture "mamba", only gemma2`:     withKey(gguf.NewKey("general.architecture", "mamba")),
		`llama.block_count cannot be 0`:             withKey(gguf.NewKey("llama.block_count", uint32(0))),
		`llama.attention.head_count is missing`:     withKey(gguf.NewArray("llama.attention.head_count", []uint32{4, 2})),
		`llama.rope.dimension_count is 4`:           withKey(gguf.NewKey("llama.rope.dimension_count", uint32(4))),
		`llama.rope.scaling.type is "ntk"`:          withKey(gguf.NewKey("llama.rope.scaling.type", "ntk")),
		`"blk.1.attn_norm.weight": has no place in`: withKey(gguf.NewKey("llama.block_count", uint32(1))),
		`another token for the id`:                  withKey(gguf.NewArray("tokenizer.ggml.tokens", slices.Repeat([]string{"a"}, 40))),
		`no tensor "blk.1.ffn_up.weight"`: func(h *gguf.Header) {
			h.Tensors = slices.DeleteFunc(h.Tensors, func(t gguf.Tensor) bool { return t.Name == "blk.1.ffn_up.weight" })
		},
	} {
		rewriteGGUF(t, change)
		scoreRefuses(t, "out.gguf in --text text.txt", says)
	}
}

// llama.cpp's converter leaves out the last rows of Gemma 3's embedding, which have no tokens.
func TestAGGUFMayLackGemmasPadding(t *testing.T) {
	givenTinyWithTokenizer(t, "gemma3")
	run(t, 0, "convert in in.gguf --to f32 --no-sync")
	rewriteGGUF(t, func(h *gguf.Header) {
		embedding := &h.Tensors[slices.IndexFunc(h.Tensors, func(t gguf.Tensor) bool { return t.Name == "token_embd.weight" })]
		embedding.Shape[0], embedding.Size = 38, embedding.Size/40*38
	})
	if kl := scored(t, "out.gguf in")["kl"].(float64); !(kl < 1e-6) {
		t.Errorf("the KL is %g", kl)
	}
}

func TestASweepScoresAGGUFAsItsConversion(t *testing.T) {
	givenSamples(t, "gguf")
	write(t, "ids.npy", idsFile("(2, 32)", slices.Repeat([]int64{3, 1, 4, 15, 9, 2, 6, 5}, 8)...))
	stdout, _ := run(t, 0, "sweep llama-bf16.gguf --score --to q4_0 --json --token-ids ids.npy")
	run(t, 0, "convert llama-bf16.gguf out.gguf --to q4_0 --no-sync")
	want, _ := run(t, 0, "score out.gguf llama-bf16.gguf --json --token-ids ids.npy")
	same(t, "kl", decode[[]object](t, stdout)[0]["kl"], decode[object](t, want)["kl"])
}
