package environ

import (
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/statefile"
)

// A shell keeps the user's own value of NAME in TLSMEDIC_SAVED_NAME. It is not
// encoded, so that a CI system still masks a password in it.
const (
	savedPrefix = "TLSMEDIC_SAVED_"
	// savedAddress and savedDir tell which plan the shell follows.
	savedAddress = savedPrefix + "ADDRESS"
	savedDir     = savedPrefix + "DIR"
)

// Enter is [Plan.Prepare] for a shell, which also keeps what [Leave] needs.
// It starts from the user's own values, even if the shell has entered before.
func (p Plan) Enter(env Env) (Recipe, error) {
	leave := Leave(env)
	own := env.With(leave...)
	prepared, err := p.Prepare(own)
	// The user's values are saved first, so that a shell can copy them from their variables.
	recipe := Recipe{Warnings: prepared.Warnings}
	for _, change := range prepared.Changes {
		if value := own.Get(change.Name); value != "" {
			recipe.set(value, savedPrefix+change.Name)
		}
	}
	recipe.set(net.JoinHostPort(p.Host, p.Port), savedAddress)
	recipe.set(p.Dir, savedDir)
	for _, change := range slices.Concat(prepared.Changes, leave) {
		recipe.set(change.Value, change.Name)
	}
	return recipe, err
}

// Own returns the variables that a shell would have if it had not entered a plan.
func (e Env) Own() Env { return e.With(Leave(e)...) }

// Entered reports whether a shell has entered the plan of the daemon on that port.
func (e Env) Entered(port uint16) bool {
	return strings.HasSuffix(e.Get(savedAddress), fmt.Sprint(":", port))
}

// followed returns the plan that a shell has entered, and false if there is none.
func followed(env Env) (Plan, bool) {
	host, port, err := net.SplitHostPort(env.Get(savedAddress))
	return Plan{Host: host, Port: port, Dir: env.Get(savedDir)}, err == nil
}

// Leave returns the changes that give a shell the user's own values back. It leaves alone what the user has set since.
func Leave(env Env) []Change {
	p, entered := followed(env)
	if !entered {
		return nil
	}
	saved := func(name string) string { return env.Get(savedPrefix + name) }
	var recipe Recipe
	for _, name := range secureVariables {
		if env.Get(name) == "" {
			recipe.set(saved(name), name)
		}
	}
	for _, entry := range env {
		switch name, value, _ := strings.Cut(entry, "="); {
		case strings.HasPrefix(name, savedPrefix):
		case strings.HasPrefix(name, gitValue) && p.owns(value):
			recipe.set("", name, gitKey+strings.TrimPrefix(name, gitValue))
			recipe.set(saved(gitCount), gitCount)
		case isProxyVariable(name) && value == p.URL(), p.owns(value), name == nodeVariable && value == "1":
			recipe.set(saved(name), name)
		case strings.EqualFold(name, "NO_PROXY") && slices.Equal(userDirectHosts(value), userDirectHosts(saved(name))):
			recipe.set(saved(name), name)
		case strings.EqualFold(name, "NO_PROXY") && strings.Contains(value, strings.Join(directHosts, ",")):
			recipe.set(strings.Join(userDirectHosts(value), ","), name)
		case (name == javaVariable || name == mavenVariable) && splitOptions(value).property("https.proxyPort") == p.Port:
			recipe.set(p.undoJava(value, saved(name)), name)
		case name == goVariable && platformVerifies && bundleSetting(value) != bundleSetting(saved(name)):
			recipe.set(withBundleSetting(value, bundleSetting(saved(name))), name)
		}
	}
	// These go last, since a shell copies from them.
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, savedPrefix) {
			recipe.set("", name)
		}
	}
	return recipe.Changes
}

func isProxyVariable(name string) bool {
	return slices.ContainsFunc(slices.Concat(secureVariables, plainVariables, ownProxyVariables), func(known string) bool { return strings.EqualFold(known, name) })
}

// withoutCA is for a CI job, which can only empty a variable. With an empty AWS_CA_BUNDLE the AWS CLI accepts any
// certificate, and other clients accept none. So a variable that names a plan's file gets a copy of it without the CA.
func withoutCA(path string) (string, error) {
	data, err := readRegular(path)
	if err != nil {
		return "", err
	}
	mode := fs.FileMode(0o644)
	if filepath.Ext(path) == ".pem" {
		data = withoutOurs(readRoots(path)).PEM()
	} else {
		folder := filepath.Dir(path)
		data, mode = []byte(strings.Join(slices.DeleteFunc(strings.Split(string(data), "\n"), func(line string) bool {
			return strings.Contains(strings.ReplaceAll(line, `\\`, `\`), folder)
		}), "\n")), 0o600
	}
	if len(data) == 0 && mode != 0o600 { // It held only the CA, and its client has roots besides.
		return "", nil
	}
	// It lies beside the plan's folder, so that it is neither renewed nor taken for one of those files.
	plain := filepath.Join(filepath.Dir(path), "..", "without-ca-"+filepath.Base(path))
	return plain, statefile.Write(plain, data, mode)
}
