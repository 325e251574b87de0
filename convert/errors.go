package convert

import (
	"errors"
	"fmt"

	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/run"
)

// A RecipeError is a mistake in a recipe, or a way in which it does not fit the model.
type RecipeError struct {
	Path string // of the recipe, if [ReadRecipe] gave it
	Line int    // in its JSON, from 1; 0 if that is not known
	Key  string // as in its JSON, such as "layout" or "set[2].match"
	Err  error
}

func (e *RecipeError) Error() string {
	switch {
	case e.Path != "" && e.Line > 0:
		return fmt.Sprintf("%s:%d: %v", e.Path, e.Line, e.Err)
	case e.Path != "":
		return fmt.Sprintf("%s: %v", e.Path, e.Err)
	case e.Line > 0:
		return fmt.Sprintf("line %d of the recipe: %v", e.Line, e.Err)
	}
	return e.Err.Error()
}

func (e *RecipeError) Unwrap() error { return e.Err }

// A ValueError is the first value of the input that its target cannot hold, such as a NaN on its way to NVFP4.
type ValueError struct {
	Tensor string
	Index  int64 // in C order
	Value  float64

	message string
}

func (e *ValueError) Error() string { return e.message }

// publicError gives an error of the pipeline its exported type, if it has one. The source may be nil.
func (s *recipeSource) publicError(err error) error {
	if bad, ok := errors.AsType[*run.ValueError](err); ok {
		return &ValueError{Tensor: bad.Tensor.Name, Index: bad.Index, Value: bad.Value, message: err.Error()}
	}
	mistake, ok := errors.AsType[*plan.RecipeError](err)
	switch {
	case !ok:
		return err
	case s == nil:
		return &RecipeError{Key: mistake.Key, Err: mistake.Err}
	}
	return &RecipeError{Path: s.path, Line: s.lineOf(mistake.Key), Key: mistake.Key, Err: mistake.Err}
}
