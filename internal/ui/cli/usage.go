package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// usageError points from a mistake in the command line to the help.
func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

// flagError leaves the refusal of a flag's value to speak for itself, as it already says what would work.
func flagError(cmd *cobra.Command, err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return usageError(cmd, err)
	}
	if number, ok := errors.AsType[*strconv.NumError](err); ok {
		return usageError(cmd, fmt.Errorf("--%s cannot be %q", invalid.GetFlag().Name, number.Num))
	}
	return fmt.Errorf("--%s: %w", invalid.GetFlag().Name, invalid.Unwrap())
}

// arguments accepts one argument for each name, of which the first few are required.
func arguments(required int, names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < required:
			return usageError(cmd, fmt.Errorf("missing %s", strings.Join(names[len(args):required], " and ")))
		case len(args) > len(names):
			return usageError(cmd, fmt.Errorf("unexpected argument %q", args[len(names)]))
		}
		return nil
	}
}

// asGroup makes a command that only holds others print its help when run alone, and refuse an unknown name.
func asGroup(cmd *cobra.Command) {
	cmd.SuggestionsMinimumDistance = 2
	cmd.Args = unknownCommand
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
}

func unknownCommand(parent *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near := parent.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return usageError(parent, fmt.Errorf("unknown command %q", args[0]))
}

// addBuiltins adds cobra's help and completion commands, with examples and exit statuses like those of the others.
func addBuiltins(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  narrow help convert"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				topic, rest, err := root.Find(args)
				return errors.Join(err, unknownCommand(topic, rest))
			}
		case "completion":
			asGroup(cmd)
			cmd.Short = "Print a completion script for a shell"
			cmd.Example = "  narrow completion bash"
			for _, shell := range cmd.Commands() {
				shell.Example = "  " + shell.CommandPath()
			}
		}
	}
}

// protectNegatives moves a command's arguments behind "--" if one is a negative number, which would be read as flags.
func protectNegatives(root *cobra.Command, args []string) []string {
	cmd, rest, err := root.Find(args)
	if err != nil || cmd == root || !slices.ContainsFunc(rest, isNegativeNumber) {
		return append([]string{}, args...) // given nil, cobra would read os.Args
	}
	flags := strings.Fields(cmd.CommandPath())[1:]
	var positional []string
	for i := 0; i < len(rest); i++ {
		switch arg := rest[i]; {
		case arg == "--":
			return slices.Concat(flags, rest[i:i+1], positional, rest[i+1:])
		case len(arg) < 2 || arg[0] != '-' || isNegativeNumber(arg):
			positional = append(positional, arg)
		case !takesNextArgument(cmd, arg):
			flags = append(flags, arg)
		case i+1 < len(rest):
			i++
			flags = append(flags, arg, rest[i])
		default:
			return append(flags, arg) // its value is missing, and must not become "--"
		}
	}
	return slices.Concat(flags, []string{"--"}, positional)
}

func isNegativeNumber(arg string) bool {
	magnitude, negative := strings.CutPrefix(arg, "-")
	_, err := strconv.ParseFloat(magnitude, 64)
	return negative && !errors.Is(err, strconv.ErrSyntax)
}

// takesNextArgument reports whether arg is a flag, or a run of short flags, whose value is the argument after it.
func takesNextArgument(cmd *cobra.Command, arg string) bool {
	if name, long := strings.CutPrefix(arg, "--"); long {
		flag := cmd.Flags().Lookup(name)
		return flag != nil && flag.NoOptDefVal == ""
	}
	for i := 1; i < len(arg); i++ {
		if flag := cmd.Flags().ShorthandLookup(arg[i : i+1]); flag != nil && flag.NoOptDefVal == "" {
			return i == len(arg)-1
		}
	}
	return false
}
