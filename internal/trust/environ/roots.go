package environ

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/process"
	"github.com/tlsmedic/tlsmedic/internal/trust"
)

// systemRoots stands for the system's among the paths of files.
const systemRoots = "\x00system"

// A Trust says where a client takes its roots from. Each element lists files whose roots add up. There are several
// where the client may use any one of them, and then it can be counted on only for the roots that they all have.
type Trust [][]string

// programs knows how the clients that read more than SSL_CERT_FILE find their roots. A new client is a row here.
var programs = []struct {
	name  *regexp.Regexp
	trust func(client, inspect.Target) Trust
}{
	{regexp.MustCompile(`^curl$`), curlTrust},
	{regexp.MustCompile(`^git-(remote-https?|lfs)$`), gitTrust},
	{regexp.MustCompile(`^python[\d.]*w?$|^aws$`), pythonTrust},
	{regexp.MustCompile(`^node(js)?$`), nodeTrust},
	{regexp.MustCompile(`^javaw?$`), javaTrust},
	{regexp.MustCompile(`^wget$`), func(c client, _ inspect.Target) Trust {
		return Trust{{c.system(), c.path(cmp.Or(last(c.options("--ca-certificate")), c.value(wgetRoots)))}}
	}},
	{regexp.MustCompile(`^cargo$`), func(c client, _ inspect.Target) Trust {
		return c.firstOf(c.env.Get("CARGO_HTTP_CAINFO"), c.value(cargoRoots), c.env.Get("SSL_CERT_FILE"))
	}},
	{regexp.MustCompile(`^deno$`), func(c client, _ inspect.Target) Trust {
		return Trust{{c.system(), c.path(cmp.Or(last(c.options("--cert")), c.env.Get("DENO_CERT")))}}
	}},
	{regexp.MustCompile(`^(aria2c|https?)$`), func(c client, _ inspect.Target) Trust { return c.firstOf() }}, // aria2, and apt's methods
}

// TrustOf returns what a process would verify target against. An unknown program is taken to do as Go and OpenSSL do.
func TrustOf(p *process.Process, target inspect.Target) Trust {
	c := clientOf(p)
	for _, known := range programs {
		if known.name.MatchString(p.Program) {
			return known.trust(c, target)
		}
	}
	return Trust{c.opensslRoots()}
}

// firstOf returns the trust of a client that takes the first of these files which is named, or else the system's roots.
func (c client) firstOf(files ...string) Trust {
	return Trust{{cmp.Or(c.path(cmp.Or(files...)), c.system())}}
}

func (c client) system() string {
	if c.process.Root != "" {
		return c.path("/etc/ssl/certs/ca-certificates.crt")
	}
	return systemRoots
}

// opensslRoots counts the system's beside SSL_CERT_FILE, since that leaves the default folder in use.
func (c client) opensslRoots() []string {
	files := append(c.rootFolders(), c.path(c.env.Get("SSL_CERT_FILE")))
	if c.env.Get("SSL_CERT_FILE") == "" || c.env.Get("SSL_CERT_DIR") == "" {
		files = append(files, c.system())
	}
	return files
}

func (c client) rootFolders() (folders []string) {
	for _, dir := range filepath.SplitList(c.env.Get("SSL_CERT_DIR")) {
		if !platformVerifies && filepath.Clean(dir) == "/etc/ssl/certs" { // Its hundreds of files repeat the bundle.
			folders = append(folders, c.system())
		} else {
			folders = append(folders, c.path(dir))
		}
	}
	return folders
}

// requestsRoots takes the system's roots for those that Python's requests carries.
func (c client) requestsRoots() string {
	return c.firstOf(c.env.Get("REQUESTS_CA_BUNDLE"), c.env.Get("CURL_CA_BUNDLE"))[0][0]
}

// runs reports whether an interpreter runs a tool, by the script's name or the title that it has taken.
func (c client) runs(tool string) bool {
	return slices.ContainsFunc(c.process.Args[:min(len(c.process.Args), 4)], func(arg string) bool {
		word, _, _ := strings.Cut(filepath.Base(arg), " ")
		return strings.HasPrefix(word, tool) && !strings.HasSuffix(word, ".py") || word == tool+".py"
	})
}

func pythonTrust(c client, _ inspect.Target) Trust {
	env := c.env
	requests := env.first([]string{"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"})
	switch {
	case c.runs("pip"):
		return c.firstOf(requests, last(c.options("--cert")), env.Get("PIP_CERT"), c.value(pipRoots))
	case c.runs("conda"):
		return c.firstOf(requests, env.Get("CONDA_SSL_VERIFY"), c.value(condaRoots))
	case c.runs("aws"):
		return c.firstOf(last(c.options("--ca-bundle")), env.Get("AWS_CA_BUNDLE"), c.value(awsRoots), env.Get("REQUESTS_CA_BUNDLE"))
	case c.runs("gcloud"):
		return c.firstOf(env.Get("CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE"), c.value(gcloudRoots), requests)
	case c.runs("azure.cli"):
		return c.firstOf(requests)
	}
	return Trust{c.opensslRoots(), {c.requestsRoots()}}
}

func nodeTrust(c client, _ inspect.Target) Trust {
	env := c.env
	var own string
	switch {
	case c.runs("npm") || c.runs("npx") || c.runs("pnpm"):
		if c.value(setting{"ca", npmFiles})+env.anyCase("npm_config_ca") != "" {
			return Trust{{}} // Its roots stand in the setting itself, and hide all others.
		}
		own = cmp.Or(last(c.options("--cafile")), env.anyCase("npm_config_cafile"), c.value(npmRoots))
	case c.runs("yarn"):
		own = cmp.Or(env.anyCase("YARN_HTTPS_CA_FILE_PATH"), c.value(yarnRoots))
	}
	if own != "" {
		return c.firstOf(own)
	}
	return Trust{{c.system(), c.path(env.Get("NODE_EXTRA_CA_CERTS"))}}
}

// Key is the same for two values whose files are the same and have not changed.
func (t Trust) Key() string {
	var key strings.Builder
	for _, files := range t {
		for _, path := range files {
			if info, err := os.Stat(path); err == nil {
				fmt.Fprint(&key, info.ModTime().UnixNano(), info.Size())
			}
			key.WriteString(path + "\x00")
		}
		key.WriteString("\n")
	}
	return key.String()
}

// Roots reads the files.
func (t Trust) Roots() trust.Roots {
	files := rootFiles{}
	common := files.read(t[0]...)
	for _, others := range t[1:] {
		roots := files.read(others...)
		common = slices.DeleteFunc(common, func(der []byte) bool { return !roots.Contains(der) })
	}
	return common
}

// Trusted returns the roots that the user has given to any client, by a variable or in its settings.
func (e Env) Trusted() trust.Roots {
	user := userOf(e)
	paths := append(user.rootFolders(), user.path(user.value(wgetRoots)))
	for _, line := range readGitSettings(user).matching("sslcainfo") {
		paths = append(paths, user.path(line.value))
	}
	for _, v := range trustVariables {
		paths = append(append(paths, user.path(e.anyCase(v.name))), v.had(user)...)
	}
	return user.roots.read(slices.DeleteFunc(paths, func(path string) bool { return path == systemRoots })...)
}

// rootFiles reads each file once.
type rootFiles map[string]trust.Roots

// read leaves out what cannot be read, as no client could read it either.
func (r rootFiles) read(paths ...string) (roots trust.Roots) {
	for _, path := range paths {
		if _, known := r[path]; !known {
			r[path] = readRoots(path)
		}
		roots = append(roots, r[path]...)
	}
	return roots
}

// readRoots reads a file, or each file of a folder.
func readRoots(path string) (roots trust.Roots) {
	if path == systemRoots {
		return trust.System()
	}
	files := []string{path}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	for _, file := range files {
		if data, err := readRegular(file); err == nil {
			found, _ := trust.Parse(data)
			if found == nil {
				found = trust.FromJavaStore(data, "")
			}
			roots = append(roots, found...)
		}
	}
	return roots
}

// TrustVariables names those that are set and that replace some client's roots, or returns "".
func (e Env) TrustVariables() string {
	replacing := []string{"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "npm_config_cafile", "CARGO_HTTP_CAINFO", "SSL_CERT_FILE"}
	return strings.Join(slices.DeleteFunc(replacing, func(name string) bool { return e.Get(name) == "" }), " or ")
}

// BrokenRoots returns the variables that name a file of roots which holds none.
func (e Env) BrokenRoots() (names []string) {
	for _, v := range trustVariables {
		if path := e.anyCase(v.name); path != "" && v.name != "CONDA_SSL_VERIFY" && len(readRoots(path)) == 0 { // That one may say "false".
			names = append(names, v.name)
		}
	}
	return names
}
