// Package cli is the narrow command. Each subcommand has a file, and a line in commands.
//
// A subcommand returns its errors for [Run] to print, and prints its result with printResult.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

// exitError is the status for bad usage, bad input and I/O errors.
const exitError = 2

// errCheckFailed gives status 1 and no message, for a check that has printed what it found.
var errCheckFailed = errors.New("the check failed")

// Main runs the command that the process was started with, and exits.
func Main() {
	status := Run(os.Args[1:], os.Stdout, os.Stderr)
	if status > exitSignal {
		dieOfSignal(status - exitSignal)
	}
	os.Exit(status)
}

// Run runs one command and returns its exit status.
func Run(args []string, stdout, stderr io.Writer) int {
	err := execute(newRoot(args, stdout, stderr), args)
	if err == nil {
		return 0
	}
	if errors.Is(err, errCheckFailed) {
		return 1
	}
	fmt.Fprintln(stderr, report.StyleOf(stderr).Error("narrow:"), report.Escape(err.Error()))
	if stop, ok := errors.AsType[interruption](err); ok {
		return exitSignal + int(stop.signal)
	}
	return exitError
}

func execute(root *cobra.Command, args []string) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	if err := simd.EnvError(); err != nil {
		return err
	}
	root.SetArgs(protectNegatives(root, args))
	return root.ExecuteContext(withOpener(withWarnings(context.Background())))
}

var commands = map[string]func() *cobra.Command{
	"check":    newCheck,
	"compare":  newCompare,
	"convert":  newConvert,
	"debugger": newDebugger,
	"eval":     newEval,
	"explore":  newExplore,
	"formats":  newFormats,
	"info":     newInfo,
	"matmul":   newMatmul,
	"score":    newScore,
	"shader":   newShader,
	"show":     newShow,
	"sweep":    newSweep,
	"vectors":  newVectors,
	"version":  newVersion,
}

// newRoot returns the commands that args may need.
func newRoot(args []string, stdout, stderr io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "narrow",
		Short: "Convert and inspect tensors in the small floating-point formats of ML hardware",
		Long: `narrow converts and inspects tensors in the small floating-point formats of ML
hardware: f16, bf16, FP8, FP6 and FP4. Each value is rounded once, and the
result is the same on every CPU.`,
		Example: `  narrow info examples/silero-vad.safetensors
  narrow convert examples/silero-vad.safetensors fp8.safetensors --to e4m3fn`,
		Version:       currentVersion().line(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	root.Flags().Bool("version", false, "print the version and the SIMD tier in use")
	asGroup(root)
	// A command that is named needs none of the others, and starts sooner without them.
	if len(args) > 0 && commands[args[0]] != nil {
		root.AddCommand(commands[args[0]]())
		return root
	}
	for _, newCommand := range commands {
		root.AddCommand(newCommand())
	}
	addBuiltins(root)
	return root
}
