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
	request, response := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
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
	if body := serve("GET", "localhost", target).Body; json.Unmarshal(body.Bytes(), &answer) != nil {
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
		{"POST", "localhost", "/number", http.StatusMethodNotAllowed},
		{"GET", "localhost.invalid:1234", "/", http.StatusForbidden},
		{"GET", "", "/number", http.StatusForbidden},
	} {
		same(t, fmt.Sprint(c), serve(c.method, c.host, c.target).Code, c.want)
	}
}

func TestNumber(t *testing.T) {
	for query, want := range map[string]string{
		"format=f16&x=0.1":                                      "0x2e66 0.099975586 0.024%",
		"format=bf16&x=%E2%88%922.5":                            "0xc020 -2.5 exact",
		"format=f16&x=1.00048828125000000000000001":             "0x3c01 1.0009766 0.049%", // a tie in float64
		"format=e4m3&x=464":                                     "0x7e 448 3.4%",
		"format=e4m3&x=465":                                     "0x7f nan overflow",
		"format=e4m3&x=465&overflow=saturate":                   "0x7e 448 overflow",
		"format=e5m2&x=1.2&rounding=zero":                       "0x3c 1 17%",
		"format=e2m1&x=0.2":                                     "0x0 0 underflow",
		"format=e2m1&x=nan":                                     "0x0 0 invalid",
		"format=e8m0&x=-1":                                      "0xff nan invalid",
		"format=f16&code=0xfd55&x=7":                            "0xfd55 nan exact",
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
		[]bit{{"sign", false, "0xc"}, {"exponent", true, "0x0"}, {"exponent", false, "0x6"}, {"fraction", false, "0x5"}})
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
	q, problem := get[quantized](t, "/block?"+url.Values{"scheme": {scheme}, "values": {values}}.Encode())
	words := []string{problem}
	for _, b := range q.Blocks {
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
		"[np.float32(12.0), np.float32(-5.0)]", "[tensor(12.), tensor(-5.)]",
	} {
		same(t, pasted, blockText(t, "mxfp4", pasted), "[0x80=2] 0x7=12 0xc=-4")
	}
	for _, s := range newCatalogue().Schemes {
		largest := "3.4e38 -3.4e38"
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

func TestProblems(t *testing.T) {
	for target, want := range map[string]string{
		"/number?format=f16":                                      "type a number",
		"/number?format=f16&x=1,5":                                `"1,5" is not a number; want a decimal`,
		"/number?format=f17&x=1":                                  "f16",
		"/number?format=e2m1&code=16":                             "codes run from 0 to 0xf",
		"/number?format=f16&x=1&rounding=near":                    "nearest-even",
		"/number?format=f16&x=1&rounding=stochastic":              "[nearest-even nearest-away zero up down odd]",
		"/number?format=f16&x=1&overflow=clip":                    "want nonfinite or saturate",
		"/number?format=f16&x=" + strings.Repeat("1", 10_001):     "may have 10000 characters",
		"/block?scheme=mxfp4&values=[]":                           "type some numbers",
		"/block?scheme=mxfp4&values=1+two":                        `number 2: "two" is not a number`,
		"/block?scheme=mxfp4&values=1+2+1e39":                     `number 3: "1e39" is not finite`,
		"/block?scheme=mxfp4&values=" + strings.Repeat("1+", 257): "room for 256",
		"/block?scheme=mxfp4&values=1,5%3B2":                      `"1,5" could be one number or two`,
		"/block?scheme=mxfp4&values=1,5+2,5":                      `"1,5" could be one number or two`,
		"/block?scheme=mxfp4&values=1,(2.5)":                      `"(2.5)" could be negative`,
		"/block?scheme=mxfp3&values=1":                            "mxfp4",
		"/block?scheme=fp8-block&values=1":                        "no blocks along a row",
		"/block?scheme=nvfp4.ceil&values=1":                       "max, search",
	} {
		if _, problem := get[any](t, target); !strings.Contains(problem, want) {
			t.Errorf("%.60s: the problem is %q, want %q in it", target, problem, want)
		}
	}
}
