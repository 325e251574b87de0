package convert_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/narrowfloat/narrow/convert"
)

const model = "../examples/silero-vad.safetensors"

func Example() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	plan, err := convert.NewPlan(model, filepath.Join(folder, "fp8.safetensors"), convert.Recipe{To: "e4m3fn"}, convert.Options{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := plan.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d values, at %.0f dB\n", result.Total.Elements, result.Total.SNR)
	os.RemoveAll(folder)
	// Output:
	// 243585 values, at 32 dB
}

// A plan says what will happen before any value is read.
func ExamplePlan_Steps() {
	recipe := convert.Recipe{
		To:  "nvfp4",
		Set: []convert.Rule{{Match: "*.weight_hh", To: "fp8-channel"}},
	}
	plan, err := convert.NewPlan(model, "", recipe, convert.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range plan.Steps() {
		if step.Action == convert.Converted {
			fmt.Printf("%s: %s, %d bytes\n", step.Name, step.To, step.BytesOut)
		}
	}
	// Output:
	// decoder.rnn.weight_hh: fp8-channel, 66560 bytes
	// decoder.rnn.weight_ih: nvfp4, 36868 bytes
}

func ExamplePlan_Measure() {
	for _, target := range []string{"fp8-channel", "nvfp4", "mxfp4"} {
		plan, err := convert.NewPlan(model, "", convert.Recipe{To: target}, convert.Options{})
		if err != nil {
			log.Fatal(err)
		}
		result, err := plan.Measure(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %.0f dB\n", target, result.Total.SNR)
	}
	// Output:
	// fp8-channel: 32 dB
	// nvfp4: 22 dB
	// mxfp4: 19 dB
}

// Progress can end the run, through its context.
func ExampleOptions_progress() {
	ctx, cancel := context.WithCancel(context.Background())
	options := convert.Options{Progress: func(pass string, done, total int64) {
		if done == 0 {
			fmt.Println(pass, total, "bytes")
			cancel()
		}
	}}
	plan, err := convert.NewPlan(model, "", convert.Recipe{To: "f16"}, options)
	if err != nil {
		log.Fatal(err)
	}
	_, err = plan.Measure(ctx)
	fmt.Println(errors.Is(err, context.Canceled))
	// Output:
	// measuring 487170 bytes
	// true
}

func ExampleRecipeError() {
	recipe := convert.Recipe{To: "nvfp4", Set: []convert.Rule{{Match: "weight_hh", To: "FP8_DYNAMIC"}}}
	_, err := convert.NewPlan(model, "", recipe, convert.Options{})
	if mistake, ok := errors.AsType[*convert.RecipeError](err); ok {
		fmt.Println(mistake.Key)
	}
	// Output:
	// set[0].match
}
