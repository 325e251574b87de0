package ggufview

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/container/gguf"
	"github.com/narrowfloat/narrow/internal/model/config"
)

const (
	templateKey     = "tokenizer.chat_template"
	defaultTemplate = "default"
)

var unfitForKey = lazy.Regexp(`[^A-Za-z0-9]`)

// addChatTemplates is given tokenizer_config.json. As in transformers, templates in files of their own come before that's.
func (d *directory) addChatTemplates(settings *config.Object) {
	templates := d.templateFiles()
	if len(templates) == 0 {
		templates = d.templatesIn("tokenizer_config.json", settings)
	}
	if len(templates) == 0 {
		templates = d.templatesIn("chat_template.json", d.object("chat_template.json"))
	}
	var others []string
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		if inKey := unfitForKey().ReplaceAllString(name, "_"); name == defaultTemplate {
			d.keys = append(d.keys, gguf.NewKey(templateKey, templates[name]))
		} else if name != "" && !slices.Contains(others, inKey) {
			d.keys, others = append(d.keys, gguf.NewKey(templateKey+"."+inKey, templates[name])), append(others, inKey)
		}
	}
	if others != nil {
		d.keys = append(d.keys, gguf.NewArray(templateKey+"s", others))
	}
}

func (d *directory) templateFiles() map[string]string {
	const folder = "additional_chat_templates"
	templates, files := map[string]string{}, map[string]string{defaultTemplate: "chat_template.jinja"}
	entries, err := fs.ReadDir(d.FS, d.path(folder))
	if !errors.Is(err, fs.ErrNotExist) {
		d.fail(folder, err)
	}
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".jinja"); ok {
			files[name] = folder + "/" + entry.Name()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if text := d.read(files[name]); text != nil {
			// Python reads any line end as LF.
			templates[name] = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
		}
	}
	return templates
}

// templatesIn takes one template, or a list of them with their names.
func (d *directory) templatesIn(file string, c *config.Object) map[string]string {
	const key = "chat_template"
	var text string
	if c.Has(key) && c.Get(key, &text) == nil {
		return map[string]string{defaultTemplate: text}
	}
	var list []struct{ Name, Template string }
	d.fail(file, c.Get(key, &list))
	templates := map[string]string{}
	for _, entry := range list {
		templates[entry.Name] = entry.Template
	}
	return templates
}
