package green_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"runtime"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

const forge = "git.test"

// serveGit runs git's own server on the repositories in the folder "forge".
func serveGit(a *e2e.Agent, link *lab.Link) *lab.Origin {
	backend := &cgi.Handler{
		Path: e2e.Tool(a.T, "git"), Args: []string{"-c", "uploadpack.allowFilter=true", "http-backend"}, Stderr: io.Discard, Logger: log.New(io.Discard, "", 0),
		Env: []string{"GIT_PROJECT_ROOT=" + a.Path("forge"), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=ci"},
	}
	return a.Site(forge, &lab.Origin{HTTP2: true, Link: link, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body) // CGI needs a length.
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r = r.Clone(r.Context())
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		backend.ServeHTTP(w, r)
	})})
}

const commit = "git add .; git -c user.name=ci -c user.email=ci@git.test commit -qm next"

func addRepository(a *e2e.Agent, name string, content []byte) {
	a.Write("forge/"+name+"/blob", content)
	a.Sh("cd forge/" + name + "; touch main.tf; git init -qb main; " + commit)
}

func TestGit(t *testing.T) {
	t.Parallel()
	content := lab.Bytes(1, 4<<20)
	for name, script := range map[string]string{
		"clone":         "git clone $url copy",
		"protocol v0":   "git -c protocol.version=0 clone $url copy",
		"HTTP 1.1":      "git -c http.version=HTTP/1.1 clone $url copy",
		"shallow":       "git clone --depth 1 $url copy",
		"shallow in v0": "git -c protocol.version=0 clone --depth 1 $url copy",
		"partial":       "git clone --filter=blob:none $url copy",
		"fetch":         "git init -q copy; cd copy; touch own; " + commit + "; git fetch $url main; git checkout -q FETCH_HEAD",
		// So many branches make the request large enough to be compressed and, with the least buffer, sent in chunks.
		"compressed": "sh branches 40; git clone $url copy",
		"chunked":    "sh branches 1500; git -c http.postBuffer=65536 clone $url copy",
	} {
		t.Run(name, func(t *testing.T) {
			a := e2e.NewAgent(t)
			serveGit(a, lab.Times(3, lab.FlipDown, 2<<20))
			addRepository(a, "app", content)
			a.Write("branches", []byte(`for i in $(seq $1); do printf 'commit refs/heads/b%s\ncommitter ci <ci@git.test> %s +0000\ndata 0\n\n' $i $i; done | git -C forge/app fast-import --quiet`))
			r := a.Run("--intercept", forge, "--", "sh", "-ec", "url="+a.URL(forge, "/app")+"; "+script)
			if r.Err != nil || r.Healed != 3 || !bytes.Equal(a.Read("copy/blob"), content) {
				t.Errorf("%d faults healed: %v", r.Healed, r)
			}
		})
	}
}

func TestGitPushIsSentOnce(t *testing.T) {
	a := e2e.NewAgent(t)
	origin := serveGit(a, lab.Once(lab.FlipUp, 200<<10))
	addRepository(a, "app", nil)
	a.Write("work/blob", lab.Bytes(1, 500<<10))
	r := a.Run("--intercept", forge, "--", "sh", "-ec", "cd work; git init -q; "+commit+"; git push "+a.URL(forge, "/app")+" HEAD:refs/heads/new")
	pushes := 0
	for _, req := range origin.Requests() {
		if req.Method == http.MethodPost {
			pushes++
		}
	}
	if r.Err == nil || pushes != 1 {
		t.Errorf("%d pushes: %v", pushes, r)
	}
}

func TestTerraformWithGitModules(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("before Go 1.27, only on Linux does a Go program read SSL_CERT_FILE")
	}
	terraform, a := e2e.Tool(t, "terraform", "tofu"), e2e.NewAgent(t)
	serveGit(a, lab.Random(1, lab.FlipDown, mean))
	var config strings.Builder
	config.WriteString("terraform {\n required_providers {\n demo = { source = \"registry.test/lab/demo\" }\n }\n}\n")
	for i := range 30 {
		name := fmt.Sprint("m", i)
		addRepository(a, name, lab.Bytes(uint64(i), (1+i%4)<<17))
		fmt.Fprintf(&config, "module %q {\n source = \"git::%s\"\n}\n", name, a.URL(forge, "/"+name))
	}
	a.Write("main.tf", []byte(config.String()))

	var provider bytes.Buffer
	archive := zip.NewWriter(&provider)
	executable, _ := archive.CreateHeader(&zip.FileHeader{Name: "terraform-provider-demo_v1.0.0"})
	_, _ = executable.Write(lab.Bytes(31, 16<<20))
	archive.Close()
	mirror := http.NewServeMux()
	for name, text := range map[string]string{
		"index.json": `{"versions": {"1.0.0": {}}}`,
		"1.0.0.json": `{"archives": {"linux_` + runtime.GOARCH + `": {"url": "/demo.zip"}}}`,
	} {
		mirror.HandleFunc("/registry.test/lab/demo/"+name, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, text)
		})
	}
	mirror.Handle("/demo.zip", lab.File(provider.Bytes()))
	a.Site("mirror.test", &lab.Origin{Handler: mirror, HTTP2: true, Link: lab.Random(2, lab.FlipDown, mean)})
	settings := fmt.Appendf(nil, "provider_installation {\n network_mirror {\n url = %q\n }\n}\n", a.URL("mirror.test", "/"))
	a.Env = append(a.Env, "TF_CLI_CONFIG_FILE="+a.Write("cli.tfrc", settings))
	wantGreen(a, terraform+" init -input=false -no-color")
}
