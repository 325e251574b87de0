package config

import "testing"

func TestObjectKeepsOrderAndText(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	o, err := ParseObject([]byte(`{"z": 1e-06, "gone": 1, "limit": [-Infinity, NaN], "a": "<NaN> é"}`))
	check(err)
	o.Delete("gone")
	check(o.Set("dtype", "float16"))
	got, err := o.Encode()
	check(err)
	const want = "{\n  \"z\": 1e-06,\n  \"limit\": [\n    -Infinity,\n    NaN\n  ],\n  \"a\": \"<NaN> é\",\n  \"dtype\": \"float16\"\n}\n"
	if string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
