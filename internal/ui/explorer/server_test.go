package explorer

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/narrowfloat/narrow"
)

// serve calls the handler directly, with no socket.
func serve(method, host, target string) *httptest.ResponseRecorder {
	path, form, _ := strings.Cut(target, "?")
	request, response := httptest.NewRequest(method, path, strings.NewReader(form)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Host = host
	Handler().ServeHTTP(response, request)
	return response
}

func get[T any](t *testing.T, target string) (result T, problem string) {
	t.Helper()
	var answer struct {
		Result  T
		Problem string
	}
	if body := serve("POST", "localhost", target).Body; json.Unmarshal(body.Bytes(), &answer) != nil {
		t.Fatalf("%s: %s", target, body)
	}
	return answer.Result, answer.Problem
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestAddress(t *testing.T) {
	for text, want := range map[string]string{
		"8080": "127.0.0.1:8080", ":0": "127.0.0.1:0", "LocalHost:80": "127.0.0.1:80", "[::1]:81": "[::1]:81", "127.0.0.2:1": "127.0.0.2:1",
		"0.0.0.0:80": "this machine only", "[::]:80": "this machine only", "192.0.2.1:80": "this machine only",
		"localhost.invalid:80": "this machine only",
		"":                     "not an address", "localhost": "not an address", "65536": "not an address", ":http": "not an address",
	} {
		if address, err := Address(text); err == nil && address.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("Address(%q) = %v, %v; want %s", text, address, err, want)
		}
	}
}

func TestRoutesAndHosts(t *testing.T) {
	for _, c := range []struct {
		method, host, target string
		want                 int
	}{
		{"GET", "127.0.0.1:1234", "/?x=1", http.StatusOK},
		{"GET", "[::1]:1234", "/", http.StatusOK},
		{"GET", "localhost", "/assets/main.js", http.StatusNotFound},
		{"GET", "localhost", "/number", http.StatusMethodNotAllowed},
		{"GET", "localhost.invalid:1234", "/", http.StatusForbidden},
		{"POST", "", "/number", http.StatusForbidden},
	} {
		same(t, fmt.Sprint(c), serve(c.method, c.host, c.target).Code, c.want)
	}
}

func TestNumber(t *testing.T) {
	for query, want := range map[string]string{
		"format=f16&x=0.1":                                      "0x2e66 0.099975586 0.024%",
		"format=bf16&x=%E2%88%922.5":                            "0xc020 -2.5 exact",
		"format=f16&x=1.00048828125000000000000001":             "0x3c01 1.0009766 0.049%", // a tie in float64
		"format=f16&x=np.float32(0.1)":                          "0x2e66 0.099975586 0.024%",
		"format=f16&x=tensor([-2.5000], dtype=torch.bfloat16)":  "0xc100 -2.5 exact",
		"format=e4m3&x=464":                                     "0x7e 448 3.4%",
		"format=e4m3&x=465":                                     "0x7f nan overflow",
		"format=e4m3&x=465&overflow=saturate":                   "0x7e 448 overflow",
		"format=e5m2&x=1.2&rounding=zero":                       "0x3c 1 17%",
		"format=e2m1&x=0.2":                                     "0x0 0 underflow",
		"format=e2m1&x=nan":                                     "0x0 0 invalid",
		"format=e8m0&x=-1":                                      "0xff nan invalid",
		"format=f16&code=0xfd55&x=7":                            "0xfd55 nan exact",
		"format=e4m3&x=0x7e":                                    "0x7e 448 exact",
		"format=e4m3&x=+0X7E+":                                  "0x7e 448 exact",
		"format=e2m1&x=0b1_111":                                 "0xf -6 exact",
		"format=f16&x=0x7ep0":                                   "0x57e0 126 exact",
		"format=f16&x=0x3c00&code=0x4000":                       "0x4000 2 exact",
		"format=f64&code=1":                                     "0x0000000000000001 5e-324 exact",
		"format=f64&x=1.00000000000000000000000000000000000001": "0x3ff0000000000000 1 1e-36%",
	} {
		n, problem := get[number](t, "/number?"+query)
		if problem != "" {
			t.Fatalf("%s: %s", query, problem)
		}
		r := n.Rows[n.Chosen]
		same(t, query, r.Code+" "+r.Value+" "+r.Error, want)
	}
}

func TestACodeIsExactInWiderFormats(t *testing.T) {
	for query, input := range map[string]string{
		"format=f16&code=0x2e66": "0.0999755859375", "format=bf16&code=1": "0x1p-133", "format=e5m2&code=0x80": "-0",
	} {
		n, _ := get[number](t, "/number?"+query)
		same(t, query, []string{n.Input, n.Rows[len(n.Rows)-2].Error}, []string{input, "exact"})
	}
}

func TestFacts(t *testing.T) {
	n, _ := get[number](t, "/number?format=f16&x=0.1")
	same(t, "0.1", n.Facts, []fact{
		{"Exact value", "0.0999755859375"}, {"Class", "normal"}, {"Made of", "1.599609375 × 2^-4"},
		{"Exponent", "-4 = 11 stored - 15 bias"}, {"Step (ulp)", "6.1035156e-05 = 2^-14"}, {"Error", "-2.4414063e-05 = 0.4 ulp"},
	})
	n, _ = get[number](t, "/number?format=bf16&x=-0x1p-40")
	same(t, "-2^-40", n.Facts[0].Text, "-9.094947017729282379150390625e-13")
}

func TestBitsAndNumberLine(t *testing.T) {
	n, _ := get[number](t, "/number?format=e2m1&x=2.25")
	same(t, "bits", n.Rows[n.Chosen].Bits,
		[]bit{{"sign", false}, {"exponent", true}, {"exponent", false}, {"fraction", false}})
	same(t, "line", n.Line, &lineView{Input: 0.25, Below: "0x3", Above: "0x5", Marks: []mark{
		{-1.5, "0x1", "0.5", false}, {-1, "0x2", "1", false}, {-0.5, "0x3", "1.5", false}, {0, "0x4", "2", true},
		{1, "0x5", "3", false}, {2, "0x6", "4", false}, {4, "0x7", "6", false},
	}})
	n, _ = get[number](t, "/number?format=e4m3fn&x=480")
	same(t, "line past the end", n.Line, &lineView{Input: 1, Marks: []mark{
		{-3, "0x7b", "352", false}, {-2, "0x7c", "384", false}, {-1, "0x7d", "416", false}, {0, "0x7e", "448", false},
	}})
}

// JSON has no NaN or Inf, so a position that became one would break the page.
func TestEveryEdgeHasAnAnswer(t *testing.T) {
	inputs := []string{"0", "-0", "-1", "inf", "-inf", "nan", "1e999", "-1e999", "1e-999", "5e-324", "1.7976931348623157e308"}
	for _, f := range narrow.Formats() {
		for _, x := range inputs {
			for _, mode := range []string{"", "&rounding=up&overflow=saturate"} {
				target := fmt.Sprintf("/number?format=%v&x=%s%s", f, x, mode)
				n, problem := get[number](t, target)
				if problem != "" || len(n.Rows) != 18 || (n.Line == nil) != (x == "nan") {
					t.Errorf("%s: %d rows, line %v, problem %q", target, len(n.Rows), n.Line, problem)
				}
			}
		}
	}
}

func TestRangeAndPrecision(t *testing.T) {
	var got []string
	for _, f := range newCatalogue().Formats {
		if slices.Contains([]string{"f16", "e4m3fn", "e8m0", "e2m1", "f64"}, f.Name) {
			got = append(got, fmt.Sprintf("%s %d %d %.2f %d", f.Name, f.Low, f.Normal, f.High, f.Precision))
		}
	}
	same(t, "formats", got,
		[]string{"f16 -24 -14 16.00 11", "e4m3fn -9 -6 8.81 4", "e8m0 -127 -127 127.00 1", "e2m1 -1 0 2.58 2", "f64 -1074 -1022 1024.00 53"})
}

// blockText gives each block as its scale, and then each element's code and result.
func blockText(t *testing.T, scheme, values string) string {
	t.Helper()
	c, problem := get[comparison](t, "/blocks?"+url.Values{"left": {scheme}, "right": {scheme}, "block": {values}}.Encode())
	words := []string{problem}
	for _, b := range c.Sides[0].Blocks {
		words = append(words, "["+b.Scale.Code+"="+b.Scale.Value+"]")
		for _, e := range b.Elements {
			words = append(words, e.Code+"="+e.Result)
		}
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

// The elements of e2m1 are 0, 0.5, 1, 1.5, 2, 3, 4 and 6, and the scales below follow from the rules by hand.
func TestBlock(t *testing.T) {
	for _, c := range [][3]string{
		{"mxfp4", "12 -5 0.4 1", "[0x80=2] 0x7=12 0xc=-4 0x0=0 0x1=1"},
		{"mxfp4", "7.5 1", "[0x80=2] 0x6=8 0x1=1"},
		{"mxfp4.floor", "7.5 1", "[0x7f=1] 0x7=6 0x2=1"},
		{"nvfp4", "2688 -450" + strings.Repeat(" 0", 14) + " 12", "[0x7e=448] 0x7=2688 0xa=-448" + strings.Repeat(" 0x0=0", 14) + " [0x40=2] 0x7=12"},
		{"q8_0", "127 -3.4", "[0x3c00=1] 0x7f=127 0xfd=-3"},
	} {
		same(t, c[0]+" "+c[1], blockText(t, c[0], c[1]), c[2])
	}
	for _, pasted := range []string{
		"[12, -5]", "12,-5", `"12","-5"`, "\ufeff12\r\n−5\r\n", "12;\t-5,", "tensor([[12., -5.]], device='cuda:0', dtype=torch.bfloat16)", "array([ 12., -5.], dtype=float32)",
		"Parameter containing:\ntensor([12., -5.], requires_grad=True)", "tensor([12., -5.], grad_fn=<MulBackward0>)",
		"Array([12., -5.], dtype=bfloat16)", "[np.float32(12.0), np.float32(-5.0)]", "[tensor(12.), tensor(-5.)]",
	} {
		same(t, pasted, blockText(t, "mxfp4", pasted), "[0x80=2] 0x7=12 0xc=-4")
	}
	for _, s := range newCatalogue().Schemes {
		largest := "3.4028235e38 -3.4028233e38 3.4e38"
		if s.Name.String() == "q8_0" {
			largest = "8e6 -8e6" // its scale is an f16
		}
		for _, edge := range []string{"0", "1e-45", largest} {
			if text := blockText(t, s.Name.String(), edge); !strings.HasPrefix(text, "[0x") {
				t.Errorf("%v of %s: %s", s.Name, edge, text)
			}
		}
	}
}

// In mxfp4, 12 and -5 become 12 and -4, so the SNR is 10 log10(169/1) dB. Under the floor rule 7.5 and 1 become 6 and 1,
// which is 10 log10(57.25/2.25) dB, and otherwise 8 and 1, which is 10 log10(57.25/0.25) dB.
func TestVerdict(t *testing.T) {
	const sizes = " mxfp4 is smaller, at 4.25 bits a value against 8.25."
	for query, want := range map[string]string{
		"block=7.5+1&left=mxfp4.floor&right=mxfp4": "mxfp4 lost less, with an SNR of 23.6 dB against 14.1 dB. They take the same room.",
		"block=7.5+1&left=mxfp4&right=mxfp4.floor": "mxfp4 lost less, with an SNR of 23.6 dB against 14.1 dB. They take the same room.",
		"block=12+-5&left=mxfp4&right=mxfp8":       "mxfp8 lost nothing, and mxfp4 has an SNR of 22.3 dB." + sizes,
		"block=12+-5&left=mxfp4&right=mxfp4.floor": "Both have an SNR of 22.3 dB. They take the same room.",
		"block=4+1&left=mxfp8&right=mxfp4":         "Neither lost anything." + sizes,
		"block=4+1&left=mxfp4&right=MXFP4":         "Choose two different schemes to see which loses less.",
	} {
		c, problem := get[comparison](t, "/blocks?"+query)
		same(t, query, c.Verdict+problem, want)
	}
}

// Only the last block loses anything, as in TestVerdict, so each page has an SNR of 10 log10((4064 × 16 + 169)/1) dB.
func TestALongRow(t *testing.T) {
	row := "/blocks?left=mxfp4&right=nvfp4&block=" + strings.Repeat("4+", 4064) + strings.Repeat("0+", 30) + "12+-5&page="
	const first, last = "1–64 of 4,096 numbers; 48.1 dB; blocks 1 and 1 on; ends in 4", "4,033–4,096 of 4,096 numbers; 48.1 dB; blocks 127 and 253 on; ends in -4"
	for page, want := range map[string]string{"": first, "-3": first, "x": first, "64": last, "999": last} {
		c, problem := get[comparison](t, row+page)
		if problem != "" {
			t.Fatal(problem)
		}
		left, right := c.Sides[0], c.Sides[1]
		same(t, "page "+page, fmt.Sprintf("%s; %s; blocks %d and %d on; ends in %s",
			c.Shown, left.Facts[0].Text, left.Blocks[0].Number, right.Blocks[0].Number, left.Blocks[1].Elements[31].Result), want)
	}
}

func TestProblems(t *testing.T) {
	for target, want := range map[string]string{
		"/number?format=f16":                                       "type a number",
		"/number?format=f16&x=1,5":                                 `"1,5" is not a number; want a decimal`,
		"/number?format=e4m3&x=0+1111+110":                         "a code is written 0x7e or 0b0110",
		"/number?format=f16&x=tensor([1., 2.])":                    "is not a number",
		"/number?format=f17&x=1":                                   "f16",
		"/number?format=e2m1&code=16":                              "codes run from 0 to 0xf",
		"/number?format=e4m3&x=0x3c00":                             "codes run from 0 to 0xff; choose its format",
		"/number?format=f16&x=1&rounding=near":                     "nearest-even",
		"/number?format=f16&x=1&rounding=stochastic":               "[nearest-even nearest-away zero up down odd]",
		"/number?format=f16&x=1&overflow=clip":                     "want nonfinite or saturate",
		"/number?format=f16&x=" + strings.Repeat("1", 10_001):      "may have 10000 characters",
		"/blocks?left=mxfp4&block=[]":                              "type some numbers",
		"/blocks?left=mxfp4&block=1+two":                           `number 2: "two" is not a number`,
		"/blocks?left=mxfp4&block=1+2+1e39":                        `number 3: "1e39" is not finite`,
		"/blocks?left=mxfp4&block=" + strings.Repeat("1+", 65_537): "room for 65,536 numbers",
		"/blocks?left=mxfp4&block=" + strings.Repeat("1", 5<<20):   "too long; there is room for 65,536 numbers, in 4 MiB",
		"/blocks?left=mxfp4&block=1,5%3B2":                         `"1,5" could be one number or two`,
		"/blocks?left=mxfp4&block=1,5+2,5":                         `"1,5" could be one number or two`,
		"/blocks?left=mxfp4&block=1,(2.5)":                         `"(2.5)" could be negative`,
		"/blocks?left=mxfp3&block=1":                               "mxfp4",
		"/blocks?left=fp8-block&block=1":                           "no blocks along a row",
		"/blocks?left=nvfp4.ceil&block=1":                          "max, search",
	} {
		if _, problem := get[any](t, target); !strings.Contains(problem, want) {
			t.Errorf("%.60s: the problem is %q, want %q in it", target, problem, want)
		}
	}
}
