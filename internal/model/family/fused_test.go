package family

import "testing"

func TestFusedGroup(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"l.0.q_proj.weight", "l.0.v_proj.weight", true},
		{"w1.weight", "w3.weight", true},
		{"l.0.q_proj.weight", "l.1.v_proj.weight", false},
		{"l.0.q_proj.weight", "l.0.o_proj.weight", false},
		{"l.0.q_proj.weight", "l.0.k_proj.bias", false},
	} {
		a, _ := FusedGroup(c.a)
		b, _ := FusedGroup(c.b)
		if a == "" || (a == b) != c.same {
			t.Errorf("%s is in %q, and %s in %q", c.a, a, c.b, b)
		}
	}
}
