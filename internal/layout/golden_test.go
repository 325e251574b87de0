package layout_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/testenv"
	"github.com/narrowfloat/narrow/tensorfile"
)

// The digests are of what compressed-tensors itself decodes from the directories that it wrote.
func TestCompressedTensorsGolden(t *testing.T) {
	for dir, scheme := range map[string]string{
		"fp8-dynamic": "fp8-channel", "fp8-block": "fp8-block", "mxfp8": "mxfp8", "mxfp4": "mxfp4", "nvfp4": "nvfp4",
	} {
		t.Run(dir, func(t *testing.T) {
			text, err := os.ReadFile(testenv.Shared(t, "golden/dequant/"+dir+".sha256.json"))
			if err != nil {
				t.Fatal(err)
			}
			var digests map[string]string
			if err := json.Unmarshal(text, &digests); err != nil || len(digests) != 7 {
				t.Fatalf("%d digests: %v", len(digests), err)
			}
			f, err := tensorfile.Open(testenv.Shared(t, "golden/hf/"+dir), tensorfile.Options{})
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			for _, tensor := range f.Tensors() {
				if _, scaled := digests[tensor.Name]; scaled != (tensor.DType == scheme) || !scaled && tensor.DType != "bf16" {
					t.Errorf("%s is listed as %s", tensor.Name, tensor.DType)
				}
			}
			for name, want := range digests {
				values, err := tensorfile.Read[narrow.BF16](f, name)
				if err != nil {
					t.Fatal(err)
				}
				if got := fmt.Sprintf("%x", sha256.Sum256(narrow.Cast[byte](values))); got != want {
					t.Errorf("%s has the digest %s, want %s", name, got, want)
				}
			}
		})
	}
}
