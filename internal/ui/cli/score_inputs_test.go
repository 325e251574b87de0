package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/model/hub/hubtest"
)

func TestAModelScoresZeroHoweverItIsSaved(t *testing.T) {
	for _, c := range []struct {
		about, model   string
		config, tensor func(string) string
	}{
		{"beside a vision tower", "gemma3",
			func(text string) string {
				return `{"model_type": "gemma3", "mm_tokens_per_image": 256, "text_config": ` + text + "}"
			},
			strings.NewReplacer("model.", "language_model.model.").Replace},
		{"with the head in place of a tied embedding", "qwen2", strings.Clone, strings.NewReplacer("model.embed_tokens", "lm_head").Replace},
		{"under the name that transformers gives it", "mistral", strings.NewReplacer(`"mistral"`, `"ministral"`).Replace, strings.Clone},
	} {
		t.Run(c.about, func(t *testing.T) {
			givenTiny(t, c.model)
			var tensors []tensor
			for name, w := range readModel(t, "in") {
				w.Name = c.tensor(name)
				tensors = append(tensors, w)
			}
			write(t, "out/model.safetensors", safetensors(tensors...))
			write(t, "out/config.json", []byte(c.config(string(read(t, "in/config.json")))))
			has(t, scored(t, "out in"), object{"kl": 0.0})
		})
	}
}

func onTheHub(t *testing.T, dir string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	files := hubtest.Files{}
	for _, entry := range entries {
		files[entry.Name()] = read(t, dir+"/"+entry.Name())
	}
	hubtest.Start(t, files)
}

func TestScoreReadsTheHub(t *testing.T) {
	givenTokenizer(t)
	check(t, os.Remove("out/tokenizer.json"))
	onTheHub(t, "in")
	for _, flags := range []string{"", " --text text.txt"} {
		same(t, "from the Hub"+flags, scored(t, "out "+hubtest.Address+flags), scored(t, "out in"+flags))
	}
}
