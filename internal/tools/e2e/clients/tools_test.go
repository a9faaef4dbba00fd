package clients_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

// download is a job whose command takes a URL last, and writes the file "out".
func download(args ...string) func(*job) {
	return func(j *job) {
		j.serve("/file", payload())
		j.args, j.output = slices.Concat(args, []string{j.url + "/file"}), "out"
	}
}

func TestCurl(t *testing.T) { try(t, download(e2e.Tool(t, "curl"), "-sSf", "-o", "out")) }

func TestWget(t *testing.T) { try(t, download(e2e.Tool(t, "wget"), "--tries=1", "-O", "out")) }

func TestPython(t *testing.T) {
	try(t, download(e2e.Tool(t, "python3"), "-c", "import sys, urllib.request as r; r.urlretrieve(sys.argv[1], 'out')"))
}

const javaGet = `class Get {
	public static void main(String[] args) throws Exception {
		java.nio.file.Files.copy(java.net.URI.create(args[0]).toURL().openStream(), java.nio.file.Paths.get("out"),
			java.nio.file.StandardCopyOption.REPLACE_EXISTING);
	}
}`

// javaClass compiles javaGet once, since that costs several times as much as running it.
var javaClass = sync.OnceValues(func() ([]byte, error) {
	dir := filepath.Dir(binary)
	source := filepath.Join(dir, "Get.java")
	if err := os.WriteFile(source, []byte(javaGet), 0o600); err != nil {
		return nil, err
	}
	if output, err := exec.Command("java", "--module", "jdk.compiler/com.sun.tools.javac.Main", source).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, output)
	}
	return os.ReadFile(filepath.Join(dir, "Get.class"))
})

// javaArgs puts javaGet into the job's folder, and returns the arguments with which java runs it.
func (j *job) javaArgs() []string {
	j.Helper()
	class, err := javaClass()
	if err != nil {
		j.Fatal(err)
	}
	j.write("Get.class", class)
	return []string{"-XX:TieredStopAtLevel=1", "Get"} // So short a run never repays the optimising compiler.
}

func TestJava(t *testing.T) {
	java := e2e.Tool(t, "java")
	try(t, func(j *job) { download(append([]string{java}, j.javaArgs()...)...)(j) })
}

func TestGit(t *testing.T) { try(t, gitClone(e2e.Tool(t, "git"))) }

// gitClone fetches a pack as a file, by the dumb protocol.
func gitClone(git string) func(*job) {
	return func(j *job) {
		j.write("source/payload", payload())
		j.env = []string{"GIT_CONFIG_NOSYSTEM=1"}
		for _, args := range [][]string{{"init"}, {"add", "."}, {"commit", "-m", "Add the payload"}, {"gc"}, {"update-server-info"}} {
			if output, err := j.command(append([]string{git, "-C", "source", "-c", "user.name=Lab", "-c", "user.email=lab@lab.test"}, args...)...); err != nil {
				j.Fatalf("%v\n%s", err, output)
			}
		}
		j.files.Handle("/", http.FileServer(http.Dir(j.path("source/.git"))))
		j.args, j.output = []string{git, "clone", j.url + "/", "clone"}, "clone/payload"
	}
}

func TestNpm(t *testing.T) { try(t, npmInstall(e2e.Tool(t, "npm"))) }

const npmSettings = "update-notifier=false\naudit=false\nfund=false\nfetch-retries=0\n"

func npmInstall(npm string) func(*job) {
	return func(j *job) {
		j.serveJSON("/demo", `{"name": "demo", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
			{"name": "demo", "version": "1.0.0", "dist": {"tarball": "`+j.url+`/demo.tgz"}}}}`)
		j.serve("/demo.tgz", tarballOf(j, map[string][]byte{
			"package/package.json": []byte(`{"name": "demo", "version": "1.0.0"}`),
			"package/payload":      payload(),
		}))
		j.write("package.json", []byte("{}"))
		j.write(".npmrc", []byte(npmSettings))
		j.args, j.output = []string{npm, "install", "--registry", j.url, "demo"}, "node_modules/demo/payload"
	}
}

func TestGoCommand(t *testing.T) {
	program := goTool(t, "go")
	try(t, func(j *job) {
		const module, goMod = "lab.test/demo", "module lab.test/demo\n"
		j.serveJSON("/"+module+"/@v/v1.0.0.info", `{"Version": "v1.0.0"}`)
		j.serve("/"+module+"/@v/v1.0.0.mod", []byte(goMod))
		j.serve("/"+module+"/@v/v1.0.0.zip", zipOf(j, map[string][]byte{
			module + "@v1.0.0/go.mod":  []byte(goMod),
			module + "@v1.0.0/payload": payload(),
		}))
		j.write(".config/go/telemetry/mode", []byte("off"))
		j.env = []string{"GOPROXY=" + j.url, "GOSUMDB=off", "GOTOOLCHAIN=local", "GOFLAGS=-modcacherw"}
		j.args, j.output = []string{program, "mod", "download", module + "@v1.0.0"}, "go/pkg/mod/"+module+"@v1.0.0/payload"
	})
}

func zipOf(j *job, files map[string][]byte) []byte {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for name, data := range files {
		file, err := writer.Create(name)
		if err == nil {
			_, err = file.Write(data)
		}
		if err != nil {
			j.Fatal(err)
		}
	}
	if err := writer.Close(); err != nil {
		j.Fatal(err)
	}
	return archive.Bytes()
}

func tarballOf(j *job, files map[string][]byte) []byte {
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	writer := tar.NewWriter(compressor)
	for name, data := range files {
		err := writer.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data))})
		if err == nil {
			_, err = writer.Write(data)
		}
		if err != nil {
			j.Fatal(err)
		}
	}
	if err := errors.Join(writer.Close(), compressor.Close()); err != nil {
		j.Fatal(err)
	}
	return archive.Bytes()
}
