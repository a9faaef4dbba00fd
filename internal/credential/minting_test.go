package credential

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
)

const sts = "sts.eu-west-1.amazonaws.com"

func TestMinting(t *testing.T) {
	for line, want := range map[string]string{
		"POST login.microsoftonline.com/tenant/oauth2/v2.0/token":                                "entra",
		"POST login.microsoftonline.us/tenant/OAuth2/Token/":                                     "entra",
		"POST login.chinacloudapi.cn/tenant/oauth2/token":                                        "entra",
		"POST team.azurecr.io/oauth2/exchange":                                                   "acr",
		"GET team.azurecr.cn/oauth2/token?scope=x":                                               "acr",
		"POST oauth2.googleapis.com/token":                                                       "google",
		"POST sts.googleapis.com/v1/token":                                                       "google",
		"POST iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/a:generateAccessToken": "google",
		"GET auth.docker.io/token?service=registry.docker.io":                                    "docker-hub",
		"GET pipelines.actions.githubusercontent.com/a/jobs/1/idtoken?api-version=2.0":           "github-oidc",
		"GET run-actions-1.actions.githubusercontent.com/1//idtoken/plan/job":                    "github-oidc",
		"POST dev.azure.com/org/_apis/distributedtask/hubs/build/plans/1/jobs/2/oidctoken":       "azure-pipelines-oidc",
		"POST auth.example.test/oauth2/token":                                                    "oauth2",
		"GET sts.amazonaws.com/?Action=GetSessionToken":                                          "sts",
		"GET sts.cn-north-1.amazonaws.com.cn/?Action=AssumeRoleWithWebIdentity":                  "sts",
		"GET vpce-1-a.sts.us-east-1.vpce.amazonaws.com/?Action=AssumeRole":                       "sts",
		"GET sts.amazonaws.com/?Action=GetCallerIdentity":                                        "",
		"GET sts.example.test/?Action=AssumeRole":                                                "",
		"GET login.microsoftonline.com/tenant/oauth2/v2.0/authorize":                             "",
		"GET notauth.docker.io/token":                                                            "",
		"GET docs.example.test/oauth2/token":                                                     "",
		"GET proxy.example.test/api/idtoken.go":                                                  "",
		"GET pkg.example.test/google.golang.org/api/idtoken/@v/list":                             "",
		"OPTIONS auth.docker.io/token":                                                           "",
	} {
		method, target, _ := strings.Cut(line, " ")
		r := httptest.NewRequest(method, "https://"+target, nil)
		if got := Minting(r.Host, r); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestECRIsKnownByItsHeader(t *testing.T) {
	for operation, want := range map[string]string{"GetAuthorizationToken": "ecr", "DescribeImages": ""} {
		r := httptest.NewRequest(http.MethodPost, "/", nil)
		r.Header.Set("X-Amz-Target", "AmazonEC2ContainerRegistry_V20150921."+operation)
		if got := Minting("api.ecr.us-east-1.amazonaws.com", r); got != want {
			t.Errorf("%s: %q", operation, got)
		}
	}
}

func form(body io.Reader, length int) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/", body)
	r.ContentLength = int64(length)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
	return r
}

func TestSTSFormIsPutBack(t *testing.T) {
	for body, want := range map[string]string{
		"Action=AssumeRole&Version=2011-06-15":                                         "sts",
		"SAMLAssertion=" + strings.Repeat("A", 100_000) + "&Action=AssumeRoleWithSAML": "sts",
		"Action=GetCallerIdentity&Version=2011-06-15":                                  "",
	} {
		r := form(iotest.HalfReader(strings.NewReader(body)), len(body))
		got := Minting(sts, r)
		if after, err := io.ReadAll(r.Body); got != want || err != nil || string(after) != body {
			t.Errorf("%.30s: %q, and %d of %d bytes are left, %v", body, got, len(after), len(body), err)
		}
	}
}

func TestBrokenFormStaysBroken(t *testing.T) {
	r := form(iotest.TimeoutReader(strings.NewReader("Action=Assu")), 100) // fails once, then ends cleanly
	Minting(sts, r)
	if after, err := io.ReadAll(r.Body); string(after) != "Action=Assu" || !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("%q, %v", after, err)
	}
}

func TestOtherBodiesAreNotTouched(t *testing.T) {
	const content = "Action=AssumeRole"
	for name, edit := range map[string]func(*http.Request){
		"100-continue": func(r *http.Request) { r.Header.Set("Expect", "100-continue") },
		"streamed":     func(r *http.Request) { r.ContentLength = -1 },
		"large":        func(r *http.Request) { r.ContentLength = formLimit + 1 },
		"no form":      func(r *http.Request) { r.Header.Set("Content-Type", "application/json") },
		"another host": func(r *http.Request) { r.Host = "iam.amazonaws.com" },
	} {
		body := strings.NewReader(content)
		r := form(body, len(content))
		r.Host = sts
		edit(r)
		if before := r.Body; Minting(r.Host, r) != "" || r.Body != before || body.Len() != len(content) {
			t.Errorf("%s: the body was read", name)
		}
	}
}

func FuzzMintingKeepsTheBody(f *testing.F) {
	f.Add("Action=AssumeRole", 17)
	f.Add("Action=%&&=", 4)
	f.Fuzz(func(t *testing.T, body string, length int) {
		r := form(strings.NewReader(body), length)
		Minting(sts, r)
		if after, err := io.ReadAll(r.Body); err != nil || string(after) != body {
			t.Errorf("%q, %v", after, err)
		}
	})
}

func TestAWSCallsBesideSTS(t *testing.T) {
	for line, want := range map[string]string{
		"GET https://portal.sso.eu-west-1.amazonaws.com/federation/credentials?role_name=a": "aws-sso",
		"POST https://oidc.eu-west-1.amazonaws.com/token":                                   "aws-sso",
		"POST https://codeartifact.eu-west-1.amazonaws.com/v1/authorization-token?domain=a": "codeartifact",
		"GET https://b--usw2-az1--x-s3.s3express-usw2-az1.us-west-2.amazonaws.com/?session": "s3-express",
		"GET https://b.s3.amazonaws.com/?session":                                           "",
		"POST https://b.s3.amazonaws.com/token":                                             "",
	} {
		method, target, _ := strings.Cut(line, " ")
		if r := httptest.NewRequest(method, target, nil); Minting(r.Host, r) != want {
			t.Errorf("%s: want %q", line, want)
		}
	}
}
