package convert

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/strictjson"
)

const (
	recipeVersion = 1
	// maxRecipeSize has room for a rule for each of several hundred thousand tensors.
	maxRecipeSize = 64 << 20
)

// recipeJSON is a Recipe as its file has it.
type recipeJSON struct {
	Version   int             `json:"version"`
	To        string          `json:"to,omitempty"`
	Set       []Rule          `json:"set,omitempty"`
	Only      []string        `json:"only,omitempty"`
	Skip      []string        `json:"skip,omitempty"`
	Layout    string          `json:"layout,omitempty"`
	ScaleRule block.ScaleRule `json:"scale_rule,omitempty"`
	Rounding  narrow.Rounding `json:"rounding"`
	Seed      uint64          `json:"seed,omitempty"`
	Overflow  string          `json:"overflow,omitempty"`
	MinSNR    *number         `json:"min_snr,omitempty"`
	For       []string        `json:"for,omitempty"`

	Calibrate   bool    `json:"calibrate,omitempty"`
	Activations string  `json:"activations,omitempty"`
	Bits        float64 `json:"bits,omitempty"`
	Size        int64   `json:"size,omitempty"`
	Text        string  `json:"text,omitempty"`
	TokenIDs    string  `json:"token_ids,omitempty"`
	Tokens      int     `json:"tokens,omitempty"`
}

// ReadRecipe reads the JSON that [Recipe.MarshalJSON] writes, and checks all that does not depend on a model.
// The file is UTF-8, or UTF-16 with a byte-order mark, of at most 64 MiB. Later releases will go on reading version 1.
// A [*RecipeError] about the recipe, from here or from [NewPlan], has the file and the line.
func ReadRecipe(path string) (Recipe, error) {
	file, err := os.Open(path)
	if err != nil {
		return Recipe{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxRecipeSize+1))
	if err != nil {
		return Recipe{}, err
	}
	if len(text) > maxRecipeSize {
		return Recipe{}, &RecipeError{Path: path, Err: fmt.Errorf("a recipe may have at most %d MiB", maxRecipeSize>>20)}
	}
	r, err := decodeRecipe(path, text)
	if err != nil {
		return Recipe{}, err
	}
	if _, err := r.parse(); err != nil {
		return Recipe{}, r.source.publicError(err)
	}
	return r, nil
}

// MarshalJSON returns an object with "version": 1, and each field that is set, under its name in snake case.
func (r Recipe) MarshalJSON() ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // people read the patterns
	err := encoder.Encode(recipeJSON{
		Version: recipeVersion, To: r.To, Set: r.Set, Only: r.Only, Skip: r.Skip, Layout: r.Layout,
		ScaleRule: r.ScaleRule, Rounding: r.Rounding, Seed: r.Seed, Overflow: r.Overflow, MinSNR: (*number)(r.MinSNR), For: r.For,
		Calibrate: r.Calibrate, Activations: r.Activations, Bits: r.Bits, Size: r.Size, Text: r.Text, TokenIDs: r.TokenIDs, Tokens: r.Tokens,
	})
	return text.Bytes(), err
}

// UnmarshalJSON reads what [Recipe.MarshalJSON] writes. A key that is unknown, or given twice, is a [*RecipeError].
func (r *Recipe) UnmarshalJSON(text []byte) error {
	decoded, err := decodeRecipe("", text)
	if err == nil {
		*r, r.source = decoded, nil // the text may be part of a longer one, so its lines say nothing later
	}
	return err
}

func decodeRecipe(path string, text []byte) (Recipe, error) {
	j := recipeJSON{Version: recipeVersion}
	lines, err := strictjson.Unmarshal(text, &j)
	// A later version explains any key that is not known.
	if later := j; err == nil || json.Unmarshal(text, &struct{ Version *int }{&later.Version}) == nil {
		if later.Version != recipeVersion {
			return Recipe{}, &RecipeError{Path: path, Line: lines["version"], Key: "version",
				Err: fmt.Errorf("this narrow reads recipes of version %d, not %d", recipeVersion, later.Version)}
		}
	}
	if mistake, ok := errors.AsType[*strictjson.Error](err); ok {
		return Recipe{}, &RecipeError{Path: path, Line: mistake.Line, Key: mistake.Key, Err: mistake.Err}
	}
	source := &recipeSource{path: path, lines: lines, asRead: j.recipe()}
	r := j.recipe()
	r.source = source
	return r, err
}

// recipe returns one that shares no memory with j.
func (j *recipeJSON) recipe() Recipe {
	r := Recipe{
		To: j.To, Set: slices.Clone(j.Set), Only: slices.Clone(j.Only), Skip: slices.Clone(j.Skip), Layout: j.Layout,
		ScaleRule: j.ScaleRule, Rounding: j.Rounding, Seed: j.Seed, Overflow: j.Overflow, For: slices.Clone(j.For),
		Calibrate: j.Calibrate, Activations: j.Activations, Bits: j.Bits, Size: j.Size, Text: j.Text, TokenIDs: j.TokenIDs, Tokens: j.Tokens,
	}
	if j.MinSNR != nil {
		r.MinSNR = new(float64(*j.MinSNR))
	}
	return r
}

// A recipeSource is the file that a recipe was read from.
type recipeSource struct {
	path   string
	lines  map[string]int // by key
	asRead Recipe
}

// sourceIfUnchanged returns nil if the recipe has been edited, since its lines may then point at the wrong thing.
func (r Recipe) sourceIfUnchanged() *recipeSource {
	source := r.source
	if r.source = nil; source == nil || !reflect.DeepEqual(r, source.asRead) {
		return nil
	}
	return source
}

// lineOf returns the line of a key or, if that was left out, of what holds it.
func (s *recipeSource) lineOf(key string) int {
	for s.lines[key] == 0 && key != "" {
		key = key[:max(strings.LastIndexAny(key, ".["), 0)]
	}
	return s.lines[key]
}

// A number is spelled as in reports where JSON has none: "Infinity", "-Infinity" or "NaN". Only decibels are read.
type number float64

func (d number) MarshalJSON() ([]byte, error) {
	switch {
	case math.IsNaN(float64(d)):
		return []byte(`"NaN"`), nil
	case math.IsInf(float64(d), 1):
		return []byte(`"Infinity"`), nil
	case math.IsInf(float64(d), -1):
		return []byte(`"-Infinity"`), nil
	}
	return json.Marshal(float64(d))
}

func (d *number) UnmarshalJSON(text []byte) error {
	x, err := strconv.ParseFloat(strings.Trim(string(text), `"`), 64)
	if err != nil || math.IsNaN(x) {
		return errors.New("want a number of decibels, such as 30")
	}
	*d = number(x)
	return nil
}
