// Package web assembles the explorer and the report, each as one HTML document that needs no other file.
// It also holds the styles and scripts that the two share.
package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"io/fs"
	"path"
	"strings"
)

//go:embed assets
var shared embed.FS

// A Document is a page and the data that its script draws.
type Document struct {
	Title string

	// Assets has a folder "assets" with body.html, styles and ES modules, of which main.js runs last.
	// The modules are joined into one, so their top-level names must all differ, and an import must fit one line.
	Assets fs.FS

	Data    any  // becomes the JSON text of the element with the id "data"
	Fetches bool // whether the script may ask the server that the page came from
}

const head = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="%s">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
<link rel="icon" href="data:image/svg+xml;base64,%s">
<style>%s</style>
</head>
<body>
%s<noscript><p class="notice">This page is drawn by a script. Allow JavaScript to see it.</p></noscript>
<script type="application/json" id="data">`

// Write writes the document. Its policy lets a browser run that one script, and load nothing from elsewhere.
func (d Document) Write(w io.Writer) error {
	own, err := read(d.Assets)
	if err != nil {
		return err
	}
	common, err := read(shared)
	if err != nil {
		return err
	}
	style, script := common[".css"]+own[".css"], withoutImports(common[".js"]+own[".js"]+own["main.js"])
	policy := fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src %s; script-src %s",
		digest(style), digest(script))
	if d.Fetches {
		policy += "; connect-src 'self'"
	}
	icon := base64.StdEncoding.EncodeToString([]byte(common[".svg"]))
	if _, err := fmt.Fprintf(w, head, policy, html.EscapeString(d.Title), icon, style, own[".html"]); err != nil {
		return err
	}
	// The encoder spells < as \u003c, so no string can end the element.
	if err := json.NewEncoder(w).Encode(d.Data); err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "</script>\n<script type=\"module\">%s</script>\n</body>\n</html>\n", script)
	return err
}

// read returns the text of the assets, joined by extension, with main.js kept apart.
func read(assets fs.FS) (map[string]string, error) {
	entries, err := fs.ReadDir(assets, "assets")
	if err != nil {
		return nil, err
	}
	texts := map[string]string{}
	for _, entry := range entries {
		text, err := fs.ReadFile(assets, "assets/"+entry.Name())
		if err != nil {
			return nil, err
		}
		kind := entry.Name()
		if kind != "main.js" {
			kind = path.Ext(kind)
		}
		texts[kind] += strings.ReplaceAll(string(text), "\r\n", "\n") // as a browser does before it checks the digest
	}
	return texts, nil
}

func withoutImports(script string) string {
	var b strings.Builder
	for line := range strings.Lines(script) {
		if !strings.HasPrefix(line, "import ") {
			b.WriteString(line)
		}
	}
	return b.String()
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
