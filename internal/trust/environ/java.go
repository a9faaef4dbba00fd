package environ

import (
	"bytes"
	"cmp"
	"net"
	"net/url"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/trust"
)

const (
	// javaVariable holds options for every Java virtual machine, which reads no proxy or trust variable.
	// Java says so on stderr, so it is set only where it must be.
	javaVariable = "JAVA_TOOL_OPTIONS"
	// mavenVariable holds options for Maven alone, in silence.
	mavenVariable = "MAVEN_OPTS"
)

const (
	trustStore    = "javax.net.ssl.trustStore"
	nonProxyHosts = "http.nonProxyHosts"
)

// options are the words of javaVariable, without their quotes.
type options []string

// splitOptions reads words as the virtual machine does: quotes of either kind group, and nothing escapes.
func splitOptions(s string) options {
	var words options
	var word []byte
	var quote byte
	for _, c := range []byte(s + " ") {
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 || !strings.ContainsRune(" \t\r\n\v\f", rune(c)):
			word = append(word, c)
		case len(word) > 0:
			words = append(words, string(word))
			word = nil
		}
	}
	return words
}

func (o options) String() string {
	words := slices.Clone(o)
	for i, word := range words {
		if strings.ContainsAny(word, `"'`) || strings.ContainsFunc(word, unicode.IsSpace) {
			// Double quotes would end those that cmd needs around the variable.
			words[i] = `'` + strings.ReplaceAll(word, `'`, `'"'"'`) + `'`
		}
	}
	return strings.Join(words, " ")
}

func (o options) property(name string) string {
	for _, word := range slices.Backward(o) {
		if value, ok := strings.CutPrefix(word, "-D"+name+"="); ok {
			return value
		}
	}
	return ""
}

// mavenSwitches make Maven 3.9, and Maven 4 with its Apache transport, obey Java's proxy properties.
// The last keeps Maven 3.9 from warning of that on stdout at every download.
var mavenSwitches = options{
	"-Daether.connector.http.useSystemProperties=true", "-Daether.transport.apache.useSystemProperties=true",
	"-D" + mavenLogger + "=error",
}

const mavenLogger = "org.slf4j.simpleLogger.log.org.eclipse.aether.transport.http.HttpTransporter"

// proxy returns the URL of the proxy that the options give to a scheme, or "".
func (o options) proxy(scheme, defaultPort string) string {
	host := o.property(scheme + ".proxyHost")
	if host == "" {
		return ""
	}
	proxy := url.URL{Scheme: "http", Host: net.JoinHostPort(strings.Trim(host, "[]"), cmp.Or(o.property(scheme+".proxyPort"), defaultPort))}
	if user := o.property(scheme + ".proxyUser"); user != "" {
		proxy.User = url.UserPassword(user, o.property(scheme+".proxyPassword"))
	}
	return proxy.String()
}

// prepareJava puts options behind the user's own, which they outrank. Plain says that plain HTTP goes to the proxy too.
func (p Plan) prepareJava(user client, plain bool, recipe *Recipe) error {
	env := user.env
	own := splitOptions(env.Get(javaVariable))
	if p.Rung < Decrypt && !p.Reroutes {
		if added, ok := p.javaProxy(env, nil, plain); ok && !strings.Contains(strings.ToLower(mavensOptions(user)), "proxyhost") {
			recipe.set(appendOptions(env.Get(mavenVariable), added), mavenVariable)
		}
		return nil
	}
	added, ok := p.javaProxy(env, own, plain)
	if !ok || own.property("socksProxyHost") != "" {
		return nil
	}
	direct := strings.Join(append(userJavaDirectHosts(own), javaDirectHosts()...), "|")
	// Gradle's daemon would keep these options for later builds.
	added = append(added, "-D"+nonProxyHosts+"="+direct, "-Dorg.gradle.daemon=false")
	if p.CA != nil && p.Rung == Decrypt {
		store, err := p.trustJava(user, own, recipe)
		if err != nil {
			return err
		}
		added = append(added, store...)
	}
	recipe.set(appendOptions(env.Get(javaVariable), added), javaVariable)
	recipe.RoutesJava = true
	return nil
}

func appendOptions(own string, added options) string {
	if own == "" {
		return added.String()
	}
	return own + " " + added.String()
}

// mavensOptions returns the text of all that Maven's virtual machine is given.
func mavensOptions(user client) string {
	text := strings.Join([]string{user.env.Get(javaVariable), user.env.Get("_JAVA_OPTIONS"), user.env.Get(mavenVariable)}, " ")
	for _, dir := range user.foldersUp() {
		data, _ := readRegular(filepath.Join(dir, ".mvn", "jvm.config"))
		text += " " + string(data)
	}
	return text
}

// javaProxy returns the options that lead to the proxy, and from there the way that own would have. It reports false if that cannot be.
func (p Plan) javaProxy(env Env, own options, plain bool) (added options, ok bool) {
	for _, scheme := range []struct{ name, defaultPort string }{{"https", "443"}, {"http", "80"}} {
		if scheme.name == "http" && !plain {
			continue
		}
		port, ok := p.portFor(own.proxy(scheme.name, scheme.defaultPort), env)
		if !ok {
			return nil, false
		}
		added = append(added, "-D"+scheme.name+".proxyHost="+p.Host, "-D"+scheme.name+".proxyPort="+port)
	}
	return append(added, mavenSwitches...), true
}

// javaDirectHosts is [directHosts] as Java writes it: with a wildcard for a network, and IPv6 in brackets.
func javaDirectHosts() []string {
	hosts := slices.Clone(directHosts)
	for i, host := range hosts {
		if network, ok := strings.CutSuffix(host, ".0.0.0/8"); ok {
			hosts[i] = network + ".*"
		} else if strings.Contains(host, ":") {
			hosts[i] = "[" + host + "]"
		}
	}
	return hosts
}

func userJavaDirectHosts(own options) []string {
	return slices.DeleteFunc(strings.Split(own.property(nonProxyHosts), "|"), func(host string) bool {
		return host == "" || slices.Contains(javaDirectHosts(), host)
	})
}

// trustJava writes a store that adds the CA to the one that Java would have used, and returns the options that name it.
func (p Plan) trustJava(user client, own options, recipe *Recipe) (options, error) {
	named := own.property(trustStore)
	data, _ := readRegular(user.javaStore(own, javaHome(user.env)))
	had := trust.FromJavaStore(data, own.property(trustStore+"Password"))
	if native := named == "" && own.property(trustStore+"Type") != ""; native || named != "" && len(had) == 0 {
		recipe.Warnings = append(recipe.Warnings, "Java is only tunnelled, because the trust store in "+javaVariable+
			" cannot be read; convert it with: keytool -importkeystore -srckeystore STORE -destkeystore store.jks -deststoretype JKS")
		return nil, nil
	}
	if len(had) == 0 { // A Java that is not on PATH has roots much like the system's.
		had = user.roots.read(systemRoots)
	}
	had = slices.Concat(had, p.Roots)
	path, err := p.write("java", ".jks", bytes.Join(had, nil), p.withCA(had).JKS(), 0o644)
	added := options{"-D" + trustStore + "=" + path}
	if own.property(trustStore+"Password")+own.property(trustStore+"Type") != "" {
		added = append(added, "-D"+trustStore+"Type=JKS", "-D"+trustStore+"Password="+trust.JKSPassword)
	}
	return added, err
}

func javaTrust(c client, _ inspect.Target) Trust {
	env := c.env
	all := slices.Concat(splitOptions(env.Get(javaVariable)), splitOptions(env.Get("JDK_JAVA_OPTIONS")), c.process.Args, splitOptions(env.Get("_JAVA_OPTIONS")))
	if kind := all.property(trustStore + "Type"); isNativeStore(kind) {
		return c.firstOf()
	}
	return Trust{{c.javaStore(all, javaHome(env))}}
}

func isNativeStore(kind string) bool {
	return strings.HasPrefix(strings.ToLower(kind), "windows-") || strings.HasPrefix(strings.ToLower(kind), "keychainstore")
}

// JavaAsksSystem reports whether options that outrank the plan's have Java take its roots from the store of Windows or macOS.
func (e Env) JavaAsksSystem() bool {
	return slices.ContainsFunc([]string{"_JAVA_OPTIONS", "JDK_JAVA_OPTIONS", "JAVA_OPTS", "MAVEN_OPTS", "GRADLE_OPTS"}, func(variable string) bool {
		return isNativeStore(splitOptions(e.Get(variable)).property(trustStore + "Type"))
	})
}

// javaStore returns the file that a Java with these options takes its roots from, or "".
func (c client) javaStore(given options, home string) string {
	if named := given.property(trustStore); named != "" || home == "" {
		return c.path(named)
	}
	for _, store := range []string{"lib/security/jssecacerts", "lib/security/cacerts", "jre/lib/security/jssecacerts", "jre/lib/security/cacerts"} {
		if path := c.path(filepath.Join(home, store)); exists(path) {
			return path
		}
	}
	return ""
}

func javaHome(env Env) string {
	if home := env.Get("JAVA_HOME"); home != "" {
		return home
	}
	program, err := exec.LookPath("java")
	if err != nil {
		return ""
	}
	if runtime.GOOS == "darwin" && program == "/usr/bin/java" { // It is no link, and starts the Java that this names.
		home, _ := exec.Command("/usr/libexec/java_home").Output()
		return strings.TrimSpace(string(home))
	}
	program, _ = filepath.EvalSymlinks(program)
	return filepath.Dir(filepath.Dir(program))
}

// undoJava returns the user's saved options, with those that the user has added to current since.
func (p Plan) undoJava(current, saved string) string {
	words := splitOptions(current)
	// The plan's own run from its proxy's host to its last option.
	first := slices.Index(words, "-Dhttps.proxyHost="+p.Host)
	ours := func(word string) bool {
		return slices.ContainsFunc([]string{"https.proxy", "http.proxy", nonProxyHosts, "aether.", mavenLogger, "org.gradle.daemon", trustStore}, func(name string) bool {
			return strings.HasPrefix(word, "-D"+name)
		})
	}
	for first >= 0 && first < len(words) && ours(words[first]) {
		words = slices.Delete(words, first, first+1)
	}
	added := slices.DeleteFunc(words, func(word string) bool { return slices.Contains(splitOptions(saved), word) })
	if len(added) == 0 {
		return saved
	}
	return appendOptions(saved, added)
}
