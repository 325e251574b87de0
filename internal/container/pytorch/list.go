package pytorch

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/pickle"
)

const (
	maxDepth = 1000

	// A container that appears twice in each of n others has 2^n names. So listing has a budget, in step with the size of
	// the pickle. An entry costs 1, and a tensor about the bytes that its description takes in memory.
	budgetPerByte = 16
	freeBudget    = 4 << 20
	tensorCost    = 128
)

var (
	errDuplicate = errors.New("duplicate name")
	errDepth     = fmt.Errorf("its containers are nested more than the limit of %d deep", maxDepth)
	errBudget    = fmt.Errorf("it repeats its containers so often that their list would be over the limit of %d times the size of its pickle", budgetPerByte)
)

// weightKeys are where trainers put the weights among the other things that they save. The first that a file has counts.
var weightKeys = []string{"state_dict", "model_state_dict", "model_state", "model", "module"}

// trainingKey matches those other things, where they are known to hold no weights.
var trainingKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|_)(optim(i[sz]ers?)?|lr_schedulers?|rng)($|_)|^(opt|callbacks|loops|hyper_parameters)$`)
})

// A lister finds the tensors in a value.
type lister struct {
	Options
	*saved
	Checkpoint

	path   []string
	depth  int
	budget int64
	// isClosed has the containers that need no visit: those that are being visited, and those that hold no tensor.
	isClosed map[any]bool
}

func list(s *saved, o Options) (*Checkpoint, error) {
	c, err := listUnder(weightKeys, s, o)
	if errors.Is(err, errDuplicate) {
		return listUnder(nil, s, o) // the full names may still differ
	}
	return c, err
}

func listUnder(weightKeys []string, s *saved, o Options) (*Checkpoint, error) {
	l := &lister{Options: o, saved: s, budget: budgetPerByte*s.pickleSize + freeBudget, isClosed: map[any]bool{}}
	if err := l.visitRoot(weightKeys); err != nil {
		return nil, err
	}
	names := make(map[string]bool, len(l.Tensors))
	for _, t := range l.Tensors {
		if names[t.Name] {
			return nil, tensorError(t.Name, errDuplicate)
		}
		names[t.Name] = true
	}
	if len(l.Tensors) == 0 {
		return nil, errors.New("it holds no tensor")
	}
	c := l.Checkpoint // which keeps none of the pickle alive
	return &c, nil
}

// visitRoot gives the weights of a training run the names that the model has for them, with nothing in front.
func (l *lister) visitRoot(weightKeys []string) error {
	root := dictOf(l.root)
	if root == nil {
		return l.visit(l.root)
	}
	l.isClosed[l.root] = true
	weightKey := ""
	for _, key := range weightKeys {
		weights := root.Get(key)
		if dictOf(weights) == nil && attributesOf(weights) == nil {
			continue
		}
		others := len(l.Others)
		if err := l.visitOutermost(weights); err != nil {
			return err
		}
		if len(l.Tensors) > 0 {
			weightKey = key
			break
		}
		l.Others = l.Others[:others]
	}
	for key, value := range root.All {
		switch name := nameOf(key); {
		case weightKey != "" && name == weightKey:
		case weightKey != "" && !l.WithTraining && len(name) < 64 && trainingKey().MatchString(name):
			l.Training = append(l.Training, name)
		default:
			if err := l.visitNoting(name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lister) visitOutermost(weights any) error {
	entries := dictOf(weights)
	if entries == nil {
		return l.visit(weights)
	}
	for key, value := range entries.All {
		if err := l.visitNoting(nameOf(key), value); err != nil {
			return err
		}
	}
	return nil
}

// visitNoting visits an entry, and notes it if it holds no tensor.
func (l *lister) visitNoting(name string, value any) error {
	before, others := len(l.Tensors), len(l.Others)
	err := l.visitEntry(name, value)
	if len(l.Tensors) == before {
		l.Others = append(l.Others[:others], name)
	}
	return err
}

func (l *lister) visitEntry(name string, value any) error {
	l.path = append(l.path, name)
	defer func() { l.path = l.path[:len(l.path)-1] }()
	return l.visit(value)
}

func (l *lister) visit(value any) (err error) {
	if l.budget--; l.budget < 0 {
		return errBudget
	}
	switch value.(type) {
	case *pickle.List, *pickle.Dict, *pickle.Object:
	case *storage:
		return l.refuse(errors.New("it is a storage that belongs to no tensor of a known kind"))
	default:
		return nil
	}
	if l.isClosed[value] {
		return nil
	}
	if l.depth++; l.depth > maxDepth {
		return errDepth
	}
	before := len(l.Tensors)
	l.isClosed[value] = true
	switch v := value.(type) {
	case *pickle.List:
		err = l.visitItems(v.Items)
	case *pickle.Dict:
		err = l.visitPairs(v, nil)
	case *pickle.Object:
		err = l.visitObject(v)
	}
	if l.depth--; len(l.Tensors) > before {
		delete(l.isClosed, value)
	}
	return err
}

func (l *lister) visitItems(items []any) error {
	for i, item := range items {
		if err := l.visitEntry(strconv.Itoa(i), item); err != nil {
			return err
		}
	}
	return nil
}

func (l *lister) visitPairs(d *pickle.Dict, skip map[string]bool) error {
	for key, value := range d.All {
		name := nameOf(key)
		if l.budget -= int64(len(name) / 64); skip[name] {
			value = nil
		}
		if err := l.visitEntry(name, value); err != nil {
			return err
		}
	}
	return nil
}

// visitObject takes an object of any class for a container of its arguments, items and attributes.
func (l *lister) visitObject(o *pickle.Object) error {
	if isTensor(o) {
		return l.add(o)
	}
	if isNumPyArray(o) {
		name, err := l.name()
		if l.Others = append(l.Others, name); err != nil {
			return err
		}
	}
	if attributes := attributesOf(o); attributes != nil {
		if l.budget -= int64(len(attributes.Pairs)); dictOf(attributes.Get("_modules")) != nil {
			return l.visitModule(attributes)
		}
	}
	if entries := l.entriesOf(o); entries != nil {
		return l.visitPairs(entries, nil)
	}
	if err := l.visitItems(slices.Concat(o.Args, o.Items)); err != nil {
		return err
	}
	return l.visit(o.State)
}

// isNumPyArray finds data that someone may miss, however deep it lies among the tensors.
func isNumPyArray(o *pickle.Object) bool {
	return strings.HasPrefix(o.Maker.Module, "numpy.") && (o.Maker.Name == "_reconstruct" || o.Maker.Name == "_frombuffer")
}

// visitModule lists what state_dict() would, for a model that was saved whole.
func (l *lister) visitModule(attributes *pickle.Dict) error {
	unsaved := itemsOf(attributes.Get("_non_persistent_buffers_set"))
	if set, ok := attributes.Get("_non_persistent_buffers_set").(*pickle.Object); ok && len(set.Args) == 1 {
		unsaved = itemsOf(set.Args[0]) // a set is a call before protocol 4
	}
	skip := map[string]bool{}
	for _, name := range unsaved {
		if l.budget -= 1 + int64(len(nameOf(name))); l.budget < 0 {
			return errBudget
		}
		skip[nameOf(name)] = true
	}
	for _, group := range []string{"_parameters", "_buffers", "_modules"} {
		if err := l.visitPairs(l.entriesOf(attributes.Get(group)), skip); err != nil {
			return err
		}
	}
	return nil
}

func (l *lister) add(o *pickle.Object) error {
	array, attributes, err := unwrap(o)
	if err != nil {
		return l.refuse(err)
	}
	t, err := l.rebuild(array)
	if err != nil {
		return l.refuse(err)
	}
	if t.Name, err = l.name(); err != nil {
		return err
	}
	if !utf8.ValidString(t.Name) {
		return tensorError(t.Name, errors.New("its name is not UTF-8"))
	}
	if len(l.Tensors) == container.MaxTensors {
		return fmt.Errorf("its tensors are over the limit of %d", container.MaxTensors)
	}
	l.Tensors, l.budget = append(l.Tensors, t), l.budget-tensorCost-16*int64(len(t.Shape))
	return l.visit(attributes)
}

// name returns that of the entry that is being visited.
func (l *lister) name() (string, error) {
	for _, key := range l.path {
		l.budget -= int64(len(key)) + 1
	}
	if l.budget < 0 {
		return "", errBudget
	}
	return strings.Join(l.path, "."), nil
}

func (l *lister) refuse(cause error) error {
	name, err := l.name()
	if err != nil {
		return err
	}
	return tensorError(name, cause)
}

// entriesOf is dictOf, at the cost of the list that it may have to go through.
func (l *lister) entriesOf(value any) *pickle.Dict {
	if o, ok := value.(*pickle.Object); ok && len(o.Args) == 1 && o.Maker == orderedDict {
		l.budget -= int64(len(itemsOf(o.Args[0])))
	}
	return dictOf(value)
}

var orderedDict = pickle.Global{Module: "collections", Name: "OrderedDict"}

// dictOf returns the entries of a dictionary of any class, or nil.
func dictOf(value any) *pickle.Dict {
	switch v := value.(type) {
	case *pickle.Dict:
		return v
	case *pickle.Object:
		if len(v.Pairs) > 0 || v.Maker == orderedDict && len(v.Args) == 0 {
			return &v.Dict
		}
		if v.Maker == orderedDict { // Python 2 gives it a list of pairs
			d := new(pickle.Dict)
			for _, pair := range itemsOf(v.Args[0]) {
				if items := itemsOf(pair); len(items) == 2 {
					d.Pairs = append(d.Pairs, items...)
				}
			}
			return d
		}
	}
	return nil
}

// attributesOf returns those of an object, or nil.
func attributesOf(value any) *pickle.Dict {
	if o, ok := value.(*pickle.Object); ok {
		attributes, _ := o.State.(*pickle.Dict)
		return attributes
	}
	return nil
}

// nameOf spells a key. One that is neither text nor an integer has no spelling of its own.
func nameOf(key any) string {
	switch k := key.(type) {
	case string:
		return k
	case int64:
		return strconv.FormatInt(k, 10)
	}
	return "?"
}
