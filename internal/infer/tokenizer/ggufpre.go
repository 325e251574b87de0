package tokenizer

import (
	"fmt"
	"slices"
	"strings"
)

// A ggufPre is one of llama.cpp's ways to split a text into words. A GGUF file has only its name.
type ggufPre struct {
	names        string   // narrow writes the first, and reads them all
	splits       []string // as a tokenizer.json spells them; each match is a word
	prefersWords bool
	addsStart    bool // unless the file says otherwise
}

const (
	oneDigit     = `\p{N}`
	contractions = `(?i:'s|'t|'re|'ve|'m|'ll|'d)`
	wordLead     = `[^\r\n\p{L}\p{N}]?`
	upperCase    = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`
	lowerCase    = `[\p{Ll}\p{Lm}\p{Lo}\p{M}]`
	spaceRuns    = `|\s*[\r\n]+|\s+(?!\S)|\s+`

	llama3Words = contractions + `|` + wordLead + `\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spaceRuns
	qwen2Words  = contractions + `|` + wordLead + `\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spaceRuns
	qwen35Words = contractions + `|` + wordLead + `[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*` + spaceRuns
	seedWords   = contractions + `|` + wordLead + `\p{L}+|\p{N}{1}| ?[^\s\p{L}\p{N}\r\n]+` + spaceRuns
	tekkenWords = wordLead + upperCase + `*` + lowerCase + `+|` + wordLead + upperCase + `+` + lowerCase + `*` +
		`|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*` + spaceRuns
	gpt4oWords = wordLead + upperCase + `*` + lowerCase + `+` + contractions + `?|` + wordLead + upperCase + `+` + lowerCase + `*` + contractions + `?` +
		`|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*` + spaceRuns
)

// ggufPres follows llama-vocab.cpp, as of build 9222.
var ggufPres = []ggufPre{
	{names: "gpt-2 phi-2 gigachat a.x-4.0 mellum mpt olmo jais trillion granite-docling exaone4", splits: []string{gpt2Words}},
	{names: "smollm starcoder refact command-r codeshell exaone minerva-7b", splits: []string{oneDigit, gpt2Words}},
	{names: "llama-bpe llama3 llama-v3 falcon3 falcon-h1 pixtral midm-2.0 lfm2", splits: []string{llama3Words}, prefersWords: true, addsStart: true},
	{names: "dbrx smaug-bpe glm4 chatglm-bpe", splits: []string{llama3Words}},
	{names: "qwen2 deepseek-r1-qwen kormo f2llmv2 megrez stablelm2 hunyuan solar-open grok-2", splits: []string{qwen2Words}},
	{names: "qwen35", splits: []string{qwen35Words}},
	{names: "seed-coder", splits: []string{seedWords}},
	{names: "deepseek-coder", splits: []string{`[\r\n]`, `\s?\p{L}+`, `\s?\p{P}+`, "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+", oneDigit}},
	{names: "tekken", splits: []string{tekkenWords}, prefersWords: true, addsStart: true},
	{names: "gpt-4o llama4 kanana2 minimax-m2", splits: []string{gpt4oWords}},
}

func (p *ggufPre) name() string { return strings.Fields(p.names)[0] }

func ggufPreNamed(name string) *ggufPre {
	for i, p := range ggufPres {
		if slices.Contains(strings.Fields(p.names), name) {
			return &ggufPres[i]
		}
	}
	return nil
}

// An outline says what the steps of a pipeline do, in the terms that GGUF has.
type outline struct {
	splits      []string // the expressions whose matches become words
	isOverBytes bool
	marksSpaces bool // with spaceMark
	prefixesOne bool // a mark goes before the text
	// unlike describes the first step that has no such terms.
	unlike string
}

// spaceMark is SentencePiece's.
const spaceMark = "▁"

// noteUnlike describes a step that GGUF has no terms for, if it is the first.
func (o *outline) noteUnlike(isUnlike bool, step string) {
	if isUnlike && o.unlike == "" {
		o.unlike = step
	}
}

func (o *outline) noteSplitStep(pattern patternJSON, how behavior, isInverted bool) {
	if pattern.String == " " && o.marksSpaces && !isInverted {
		return // Gemma's step, which finds no space left to split at
	}
	// Of the expressions that GGUF has, those that end so match all of a text, and leave nothing to remove.
	isolates := how == isolated || how == removed && isInverted && strings.HasSuffix(pattern.Regex, spaceRuns)
	o.noteUnlike(!isolates || pattern.Regex == "", fmt.Sprintf("a Split that is %s at %.200q", how, pattern.String+pattern.Regex))
	o.noteSplit(pattern.Regex)
}

func (o *outline) noteSplit(expression string) {
	o.noteUnlike(o.isOverBytes, "a split after ByteLevel")
	// Some files have the line ends themselves, and others their escapes.
	o.splits = append(o.splits, strings.NewReplacer("\r", `\r`, "\n", `\n`).Replace(expression))
}
