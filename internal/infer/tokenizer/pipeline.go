package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A pipeline is what happens to a text between its added tokens and its merges.
type pipeline struct {
	normalizers   []func(string) string
	preTokenizers []preTokenizer
	outline       outline

	growth int // at most how many times longer the steps so far make a text; 0 stands for 1
	// tokenizers traces each character to its place in the text, and a piece is first if it traces to the very start.
	// After some steps, a later piece may do so too, or none. No family relies on that, and piece.isFirst does not follow it.
	blursStart, prepends bool
}

// A preTokenizer hands the words of a piece to emit.
type preTokenizer func(p piece, emit func(piece))

func (l *pipeline) normalize(text string) string {
	for _, step := range l.normalizers {
		text = step(text)
	}
	return text
}

// splitInto returns a function that takes a piece through every pre-tokenizer, and hands its words to emit.
func (l *pipeline) splitInto(emit func(piece)) func(piece) {
	for _, step := range slices.Backward(l.preTokenizers) {
		next := emit
		emit = func(p piece) { step(p, next) }
	}
	return emit
}

// mayGrow notes a step that can lengthen a text, since a few such steps could fill any memory.
func (l *pipeline) mayGrow(times int) error {
	const maxGrowth = 256
	l.growth = max(l.growth, 1) * max(times, 1)
	if l.growth > maxGrowth {
		return fmt.Errorf("could make a text more than %d times as long", maxGrowth)
	}
	return nil
}

func (l *pipeline) addNormalizer(text json.RawMessage) error {
	return eachStep(text, "normalizers", func(kind string, text json.RawMessage) error {
		switch kind {
		case "NFC":
			l.normalizers = append(l.normalizers, nfc)
			return decode(text, &struct{ Type ignored }{})
		case "Prepend":
			return l.addPrepend(text)
		case "Replace":
			return l.addReplace(text)
		}
		return errors.ErrUnsupported
	})
}

func (l *pipeline) addPrepend(text json.RawMessage) error {
	var step struct{ Type, Prepend string }
	if err := decode(text, &step); err != nil {
		return err
	}
	l.prepends, l.outline.prefixesOne = true, true
	l.outline.noteUnlike(step.Prepend != spaceMark, fmt.Sprintf("a Prepend of %.40q", step.Prepend))
	l.normalizers = append(l.normalizers, func(text string) string {
		if text == "" {
			return ""
		}
		return step.Prepend + text
	})
	return l.mayGrow(1 + len(step.Prepend))
}

func (l *pipeline) addReplace(text json.RawMessage) error {
	var step struct {
		Type, Content string
		Pattern       patternJSON
	}
	if err := decode(text, &step); err != nil {
		return err
	}
	find, err := step.Pattern.compile()
	if err != nil {
		return err
	}
	l.outline.marksSpaces = true
	l.outline.noteUnlike(step.Pattern.String != " " || step.Content != spaceMark, fmt.Sprintf("a Replace by %.40q", step.Content))
	if utf8.RuneCountInString(step.Pattern.String) != 1 || utf8.RuneCountInString(step.Content) != 1 {
		l.blursStart = true
	}
	l.normalizers = append(l.normalizers, func(text string) string {
		var replaced strings.Builder
		replaced.Grow(len(text))
		done := 0
		find(text, func(start, end int) {
			replaced.WriteString(text[done:start])
			replaced.WriteString(step.Content)
			done = end
		})
		replaced.WriteString(text[done:])
		return replaced.String()
	})
	return l.mayGrow(len(step.Content))
}

func (l *pipeline) addPreTokenizer(text json.RawMessage) error {
	return eachStep(text, "pretokenizers", func(kind string, text json.RawMessage) error {
		switch kind {
		case "ByteLevel":
			return l.addByteLevel(text)
		case "Digits":
			return l.addDigits(text)
		case "Metaspace":
			return l.addMetaspace(text)
		case "Split":
			return l.addSplit(text)
		}
		return errors.ErrUnsupported
	})
}

func (l *pipeline) addSplit(text json.RawMessage) error {
	var step struct {
		Type     string
		Pattern  patternJSON
		Behavior behavior
		Invert   bool
	}
	if err := decode(text, &step); err != nil {
		return err
	}
	if !slices.Contains([]behavior{isolated, removed, mergedWithPrevious, mergedWithNext, contiguous}, step.Behavior) {
		return fmt.Errorf("the behavior %.40q is not known", step.Behavior)
	}
	l.outline.noteSplitStep(step.Pattern, step.Behavior, step.Invert)
	find, err := step.Pattern.compile()
	l.preTokenizers = append(l.preTokenizers, splitter(find, step.Behavior, step.Invert))
	return err
}

func (l *pipeline) addDigits(text json.RawMessage) error {
	var step struct {
		Type             string
		IndividualDigits bool `json:"individual_digits"`
	}
	err := decode(text, &step)
	l.outline.noteUnlike(!step.IndividualDigits, "Digits in runs")
	l.outline.noteSplit(oneDigit)
	how := contiguous
	if step.IndividualDigits {
		how = isolated
	}
	l.preTokenizers = append(l.preTokenizers, splitter(findDigits, how, false))
	return err
}

// addMetaspace adds SentencePiece's way with spaces: a visible mark stands for each, and for one before the text.
func (l *pipeline) addMetaspace(text json.RawMessage) error {
	step := struct {
		Type, Replacement string
		PrependScheme     string `json:"prepend_scheme"`
		Split             bool
		AddPrefixSpace    bool    `json:"add_prefix_space"`
		StrRep            ignored `json:"str_rep"`
	}{PrependScheme: "always", Split: true, AddPrefixSpace: true}
	err := decode(text, &step)
	mark, scheme := step.Replacement, step.PrependScheme
	switch {
	case err != nil:
		return err
	case utf8.RuneCountInString(mark) != 1:
		return fmt.Errorf("the replacement %.40q is not one character", mark)
	case scheme != "always" && scheme != "first" && scheme != "never":
		return fmt.Errorf("the prepend_scheme %.40q is not known", scheme)
	case !step.AddPrefixSpace && scheme != "never":
		return fmt.Errorf("add_prefix_space is false, but the prepend_scheme is %q", scheme)
	case scheme == "first" && (l.blursStart || l.prepends && len(l.preTokenizers) > 0):
		return errors.New(`the prepend_scheme "first" is not known after a step that moves the start of the text`)
	}
	l.blursStart, l.outline.marksSpaces, l.outline.prefixesOne = true, true, l.outline.prefixesOne || scheme != "never"
	l.outline.noteUnlike(mark != spaceMark, fmt.Sprintf("a Metaspace of %q", mark))
	l.outline.noteUnlike(step.Split, "a Metaspace that splits")
	l.preTokenizers = append(l.preTokenizers, func(p piece, emit func(piece)) {
		p.text = strings.ReplaceAll(p.text, " ", mark)
		if (scheme == "always" || scheme == "first" && p.isFirst) && !strings.HasPrefix(p.text, mark) {
			p.text = mark + p.text
		}
		emit(p)
	})
	if step.Split {
		l.preTokenizers = append(l.preTokenizers, splitter(findString(mark), mergedWithNext, false))
	}
	return l.mayGrow(1 + len(mark))
}

const gpt2Words = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

// addByteLevel adds GPT-2's way with text: a visible character stands for each byte.
func (l *pipeline) addByteLevel(text json.RawMessage) error {
	step := struct {
		Type           string
		AddPrefixSpace bool    `json:"add_prefix_space"`
		UseRegex       bool    `json:"use_regex"`
		TrimOffsets    ignored `json:"trim_offsets"`
	}{UseRegex: true}
	if err := decode(text, &step); err != nil {
		return err
	}
	l.blursStart = true
	l.outline.noteUnlike(step.AddPrefixSpace, "a ByteLevel that adds a space")
	l.outline.noteUnlike(l.outline.isOverBytes, "ByteLevel twice")
	if step.AddPrefixSpace {
		l.preTokenizers = append(l.preTokenizers, func(p piece, emit func(piece)) {
			p.text = " " + strings.TrimPrefix(p.text, " ")
			emit(p)
		})
	}
	if step.UseRegex {
		words, err := compileRegex(gpt2Words)
		if err != nil {
			return err
		}
		l.outline.noteSplit(gpt2Words)
		l.preTokenizers = append(l.preTokenizers, splitter(words.find, isolated, false))
	}
	l.preTokenizers, l.outline.isOverBytes = append(l.preTokenizers, spellBytes), true
	return l.mayGrow(4)
}

// spellBytes writes a byte as its character in Latin-1 if that is visible. The others take U+0100 and on, in order.
func spellBytes(p piece, emit func(piece)) {
	var spelled strings.Builder
	spelled.Grow(2 * len(p.text))
	for _, b := range []byte(p.text) {
		r := rune(b)
		switch {
		case b <= ' ':
			r += 0x100
		case b >= 0x7F && b <= 0xA0:
			r += 0x121 - 0x7F
		case b == 0xAD:
			r = 0x143
		}
		spelled.WriteRune(r)
	}
	emit(piece{spelled.String(), p.isFirst})
}
