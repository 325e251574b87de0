package web

import (
	"crypto/sha256"
	"encoding/base64"
	"strings"
	"testing"
	"testing/fstest"
)

func TestDocument(t *testing.T) {
	assets := fstest.MapFS{
		"assets/body.html": {Data: []byte("<main></main>\r\n")},
		"assets/main.js":   {Data: []byte("import { z } from \"./z.js\";\r\nz();\r\n")},
		"assets/z.js":      {Data: []byte("export const z = () => 1;\r\n")},
	}
	var page strings.Builder
	if err := (Document{Title: "</title>", Assets: assets, Data: "</script><!--"}).Write(&page); err != nil {
		t.Fatal(err)
	}
	_, script, _ := strings.Cut(page.String(), `<script type="module">`)
	script, _, _ = strings.Cut(script, "</script>")
	sum := sha256.Sum256([]byte(script))
	for _, want := range []string{
		"<title>&lt;/title&gt;</title>",
		`id="data">"\u003c/script\u003e\u003c!--"`,
		"export const z = () => 1;\nz();\n</script>",
		"default-src 'none'",
		"script-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + `'"`,
	} {
		if !strings.Contains(page.String(), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
