package family

import (
	"testing"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

func ofModelType(t *testing.T, modelType string) *Architecture {
	t.Helper()
	c, err := config.ParseObject([]byte(`{"model_type": "` + modelType + `"}`))
	if err != nil {
		t.Fatal(err)
	}
	return Of(&model.Model{Config: c})
}

func TestFusedGroup(t *testing.T) {
	for _, c := range []struct {
		modelType, a, b string
		same            bool
	}{
		{"", "l.0.q_proj.weight", "l.0.v_proj.weight", true},
		{"", "w1.weight", "w3.weight", true},
		{"", "l.0.q_proj.weight", "l.1.v_proj.weight", false},
		{"", "l.0.q_proj.weight", "l.0.o_proj.weight", false},
		{"", "l.0.q_proj.weight", "l.0.k_proj.bias", false},
		{"", "w1.weight", "w2.weight", false},
		{"qwen", "w1.weight", "w2.weight", true},
		{"bert", "self.query.weight", "self.value.weight", true},
		{"rwkv", "attention.key.weight", "attention.value.weight", false},
		{"deepseek_v4", "attn.wq_a.weight", "attn.wkv.weight", true},
		{"olmo_hybrid", "linear_attn.q_proj.weight", "linear_attn.g_proj.weight", true},
		{"laguna", "self_attn.q_proj.weight", "self_attn.g_proj.weight", false},
		{"ricursive", "self_attn.q_proj.weight", "self_attn.v_proj.weight", false},
	} {
		architecture := ofModelType(t, c.modelType)
		a, _ := architecture.FusedGroup(c.a)
		b, _ := architecture.FusedGroup(c.b)
		if (a != "" && a == b) != c.same {
			t.Errorf("%s: %s is in %q, and %s in %q", c.modelType, c.a, a, c.b, b)
		}
	}
}
