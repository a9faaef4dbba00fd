package environ

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/statefile"
	"github.com/tlsmedic/tlsmedic/internal/textfile"
	"github.com/tlsmedic/tlsmedic/internal/trust"
	"github.com/tlsmedic/tlsmedic/internal/trust/ca"
)

// The lines of clients' own settings that name a file of roots.
var (
	npmRoots    = setting{"cafile", npmFiles}
	yarnRoots   = setting{"httpscafilepath", yarnFiles}
	pipRoots    = setting{"cert", pipFiles}
	condaRoots  = setting{"sslverify", condaFiles}
	wgetRoots   = setting{"cacertificate", wgetFiles}
	cargoRoots  = setting{"cainfo", cargoFiles}
	awsRoots    = setting{"cabundle", awsFiles}
	gcloudRoots = setting{"customcacertsfile", gcloudFiles}
)

// A trustVariable names a file of roots. One that the user has set gets the CA from [Ready] on.
type trustVariable struct {
	name string
	// rung is the first on which it is set although the user had not.
	rung Rung
	// had returns the files of roots that its clients use without it. It returns nil if it need not or must not be set.
	had func(user client) []string
}

// trustVariables give each client what it had, and the CA.
var trustVariables = []trustVariable{
	{"SSL_CERT_FILE", Ready, hadSystem}, // Go, curl, Cargo, OpenSSL, Python's ssl, Ruby
	{"NODE_EXTRA_CA_CERTS", Ready, hadNothing},
	{"DENO_CERT", Decrypt, hadNothing},
	{"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", Decrypt, hadSystem},
	{"REQUESTS_CA_BUNDLE", Decrypt, hadForRequests}, // requests, pip, az, the AWS CLI
	{"CURL_CA_BUNDLE", Decrypt, hadForCurl},
	{"CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", Decrypt, func(user client) []string {
		return []string{cmp.Or(user.path(user.value(gcloudRoots)), user.requestsRoots())}
	}},
	// The variables above reach these clients, unless they have a setting of their own.
	{"npm_config_cafile", Decrypt, hadSetting(npmRoots)},
	{"YARN_HTTPS_CA_FILE_PATH", Decrypt, hadSetting(yarnRoots)},
	{"PIP_CERT", Decrypt, hadSetting(pipRoots)},
	{"CONDA_SSL_VERIFY", Decrypt, hadSetting(condaRoots)},
	{"CARGO_HTTP_CAINFO", Decrypt, hadSetting(cargoRoots)},
	{"AWS_CA_BUNDLE", Decrypt, hadSetting(awsRoots)},
	{"GIT_SSL_CAINFO", Decrypt, func(client) []string { return nil }}, // It outranks even "git -c"; see trustGit.
}

func hadSystem(client) []string  { return []string{systemRoots} }
func hadNothing(client) []string { return []string{} }

func hadSetting(s setting) func(client) []string {
	return func(user client) []string {
		if file := user.value(s); file != "" {
			return []string{user.path(file)}
		}
		return nil
	}
}

// hadForRequests leaves the variable alone where pip or conda has other roots of its own, which it would outrank.
func hadForRequests(user client) []string {
	env, had := user.env, user.requestsRoots()
	for _, own := range []string{cmp.Or(env.Get("PIP_CERT"), user.value(pipRoots)), cmp.Or(env.Get("CONDA_SSL_VERIFY"), user.value(condaRoots))} {
		if own != "" && env.Get("CURL_CA_BUNDLE") == "" && !sameRoots(user.roots.read(user.path(own)), user.roots.read(had)) {
			return nil
		}
	}
	return []string{had}
}

func sameRoots(a, b trust.Roots) bool {
	return len(a.Unique()) == len(b.Unique()) && len(slices.Concat(a, b).Unique()) == len(a.Unique())
}

// hadForCurl is for a curl before 8.2, which reads no SSL_CERT_FILE beside an SSL_CERT_DIR.
func hadForCurl(user client) []string {
	if user.env.Get("SSL_CERT_DIR") == "" || hadForRequests(user) == nil {
		return nil
	}
	return append(user.rootFolders(), systemRoots)
}

// trust writes a file for each client but Java, and points it there.
func (p Plan) trust(user client, git *gitSettings, recipe *Recipe) error {
	env := user.env
	for _, v := range trustVariables {
		var had []string
		names := env.spellings(v.name)
		if len(names) > 0 {
			had = []string{user.path(env.Get(names[0]))}
		} else if p.Rung >= v.rung {
			had, names = v.had(user), []string{v.name}
		}
		// A client whose file cannot be read fails, or falls back, as it would have.
		roots := user.roots.read(had...)
		if had == nil || len(had) > 0 && len(roots)+len(p.Roots) == 0 {
			continue
		}
		path, err := p.writeRoots(roots)
		if err != nil {
			return err
		}
		recipe.set(path, names...)
	}
	if len(user.roots.read(systemRoots)) == 0 && env.Get("SSL_CERT_FILE") == "" {
		recipe.Warnings = append(recipe.Warnings,
			"this system has no CA bundle, so public hosts cannot be verified and will be tunnelled; install the ca-certificates package")
	}
	if platformVerifies {
		recipe.set(p.goDebug(env), goVariable)
	}
	if p.Rung < Decrypt {
		return nil
	}
	return errors.Join(p.trustWget(user, recipe), p.trustGit(user, git, recipe))
}

// filesFolder is the part of Dir that holds the files.
const filesFolder = "roots"

// HandedOut reports whether a plan has written files to dir.
func HandedOut(dir string) bool { return exists(filepath.Join(dir, filesFolder)) }

func (p Plan) owns(path string) bool { return filepath.Dir(path) == filepath.Join(p.Dir, filesFolder) }

// write names a file after what the client had, so that shells with other settings can share the folder.
func (p Plan) write(name, ending string, had, data []byte, mode fs.FileMode) (string, error) {
	dir := filepath.Join(p.Dir, filesFolder)
	if os.Mkdir(dir, 0o755) == nil {
		_ = os.Chmod(dir, 0o755) // The command may change to another user, as apt does.
	}
	path := filepath.Join(dir, fmt.Sprintf("%s-%.4x%s", name, sha256.Sum256(had), ending))
	return path, statefile.Write(path, data, mode)
}

// writeRoots gives the clients that had the same roots one file, and writes it once.
func (p Plan) writeRoots(had trust.Roots) (path string, err error) {
	had = slices.Concat(had, p.Roots)
	key := bytes.Join(had, nil)
	if path = p.bundles[string(key)]; path == "" {
		path, err = p.write("bundle", ".pem", key, p.withCA(had).PEM(), 0o644)
		p.bundles[string(key)] = path
	}
	return path, err
}

// withCA adds the plan's CA to roots. For a daemon it drops the earlier ones, which an earlier file hands down.
func (p Plan) withCA(roots trust.Roots) trust.Roots {
	own, _ := trust.Parse(p.CA)
	if p.Daemon {
		roots = withoutOurs(roots)
	}
	return slices.Concat(roots, own)
}

func withoutOurs(roots trust.Roots) trust.Roots {
	return slices.DeleteFunc(slices.Clone(roots), func(der []byte) bool { return ca.Recognize(der) != nil })
}

// Renew puts the CA into the files that earlier plans wrote to dir, so that
// the shells which name them keep working. It reports whether there were any.
func Renew(dir string, caPEM []byte) (renewed bool, err error) {
	p := Plan{Daemon: true, CA: caPEM}
	entries, _ := os.ReadDir(filepath.Join(dir, filesFolder))
	for _, entry := range entries {
		path := filepath.Join(dir, filesFolder, entry.Name())
		if encode := map[string]func(trust.Roots) []byte{".pem": trust.Roots.PEM, ".jks": trust.Roots.JKS}[filepath.Ext(path)]; encode != nil {
			renewed, err = true, errors.Join(err, statefile.Write(path, encode(p.withCA(readRoots(path))), 0o644))
		}
	}
	return renewed, err
}

// trustWget copies the user's settings, which WGETRC hides, and adds a file to the system's roots. The last line wins.
func (p Plan) trustWget(user client, recipe *Recipe) error {
	roots, err := p.writeRoots(user.roots.read(user.path(user.value(wgetRoots))))
	if err != nil {
		return err
	}
	data, _ := readRegular(user.path(wgetFiles(user)[0]))
	own, mode := strings.TrimSpace(textfile.Decode(data)), fs.FileMode(0o644)
	if own != "" {
		mode = 0o600 // They may hold a password.
	}
	text := []byte(own + "\nca_certificate = " + roots + "\n")
	path, err := p.write("wget", ".conf", text, text, mode)
	recipe.set(path, "WGETRC")
	return err
}
