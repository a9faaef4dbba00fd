package credential

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const testKey = "key"

func presenting(query string, authorization ...string) *http.Request {
	return &http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/v2/", RawQuery: query}, Header: http.Header{"Authorization": authorization}}
}

func TestPresented(t *testing.T) {
	// Each want is a scheme and the secret that its fingerprint must depend on, and on nothing else.
	for name, c := range map[string]struct {
		request *http.Request
		want    [][2]string
	}{
		"nothing":        {presenting("page=2"), nil},
		"bearer":         {presenting("", "Bearer abc"), [][2]string{{"bearer", "abc"}}},
		"odd spelling":   {presenting("", " bEARER   abc "), [][2]string{{"bearer", "abc"}}},
		"token":          {presenting("", "token abc"), [][2]string{{"bearer", "abc"}}},
		"basic":          {presenting("", "Basic QVdTOng="), [][2]string{{"basic", "QVdTOng="}}},
		"empty":          {presenting("", "Bearer "), nil},
		"per request":    {presenting("", "SharedKey account:c2ln"), nil},
		"sigv4":          {presenting("", "AWS4-HMAC-SHA256 Credential=ID1/20260101/eu-west-1/s3/aws4_request, SignedHeaders=host, Signature=1f"), [][2]string{{"sigv4", "ID1"}}},
		"sigv4a":         {presenting("", "AWS4-ECDSA-P256-SHA256 Credential=ID1/20260102/s3/aws4_request,Signature=2e"), [][2]string{{"sigv4", "ID1"}}},
		"presigned":      {presenting("X-Amz-Credential=ID1%2F20260103%2Fus-east-1%2Fs3%2Faws4_request&X-Amz-Signature=3d"), [][2]string{{"sigv4", "ID1"}}},
		"sas":            {presenting("sv=2024-11-04&comp=block&sig=a%2Bb%3D"), [][2]string{{"sas", "a+b="}}},
		"sas, unescaped": {presenting("sig=a+b=&sv=2024-11-04"), [][2]string{{"sas", "a+b="}}},
		"sas in header":  {presenting("", "SharedAccessSignature sr=bus&sig=a%2Bb%3D&se=1&skn=root"), [][2]string{{"sas", "a+b="}}},
		"another sig":    {presenting("sig=abc&csv=1"), nil},
		"two":            {presenting("sv=1&sig=s", "Bearer abc", "Bearer abc"), [][2]string{{"bearer", "abc"}, {"sas", "s"}}},
	} {
		var want []inspect.Credential
		for _, w := range c.want {
			want = append(want, inspect.Credential{Scheme: w[0], Fingerprint: fingerprint([]byte(testKey), w[0], w[1])})
		}
		if got := Presented([]byte(testKey), c.request); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestFingerprintDependsOnKeyAndSecret(t *testing.T) {
	of := func(key, header string) string { return Presented([]byte(key), presenting("", header))[0].Fingerprint }
	if first := of("k1", "Bearer a"); first == of("k2", "Bearer a") || first == of("k1", "Bearer A") {
		t.Error("two fingerprints are the same")
	}
	if got := Presented(nil, presenting("", "Bearer a")); got != nil {
		t.Errorf("with no key: %v", got)
	}
}

func TestAnOrdinaryRequestCostsNoAllocation(t *testing.T) {
	key, r := []byte(testKey), presenting("prefix=a%2Fb&list-type=2")
	if n := testing.AllocsPerRun(100, func() { Presented(key, r); Minting("files.test", r) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// Nothing of a request reaches a record but a known scheme and a hash.
func FuzzPresented(f *testing.F) {
	f.Add("sv=1&sig=%zz", "Bearer a")
	f.Add("X-Amz-Credential=A%2F", "AWS4-HMAC-SHA256 Credential=")
	shape := regexp.MustCompile(`^(bearer|basic|sigv4|sas) [0-9a-f]{12}$`)
	f.Fuzz(func(t *testing.T, query, header string) {
		for _, c := range Presented([]byte(testKey), presenting(query, header)) {
			if !shape.MatchString(c.Scheme+" "+c.Fingerprint) || c != (inspect.Credential{Scheme: c.Scheme, Fingerprint: c.Fingerprint}) {
				t.Errorf("%+v", c)
			}
		}
	})
}

// Any value that is escaped into a query comes back out.
func FuzzParameter(f *testing.F) {
	f.Add("a+b=/&", "sig=decoy")
	f.Fuzz(func(t *testing.T, value, other string) {
		query := "x=" + url.QueryEscape(other) + "&sig=" + strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
		if got := parameter(query, "sig"); got != value {
			t.Errorf("%q gave %q", query, got)
		}
	})
}
