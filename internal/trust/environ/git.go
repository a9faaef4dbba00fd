package environ

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
)

const (
	// gitTimeout keeps a settings file on a dead network drive from holding up the command.
	gitTimeout = 2 * time.Second
	// gitCount counts the settings that git 2.31 and later take from the environment, above those of any file.
	gitCount = "GIT_CONFIG_COUNT"
	gitKey   = "GIT_CONFIG_KEY_"
	gitValue = "GIT_CONFIG_VALUE_"
	// gitSystem names the file of the lowest rank, for git 2.32 and later.
	gitSystem = "GIT_CONFIG_SYSTEM"
	// curlPort is the port of a proxy for which git was given none.
	curlPort = "1080"
)

// A gitSetting is a line of git's configuration.
type gitSetting struct{ key, value string }

// gitSettings are the user's, and the overrides of them for the command. No file is changed.
type gitSettings struct {
	lines, overrides []gitSetting
	// systemFile is the installation's, if it has any line.
	systemFile string
	// given is the user's own count of overrides.
	given int
}

// readGitSettings asks git itself, which alone knows its files, their includes and their conditions.
func readGitSettings(user client) *gitSettings {
	git := parseGitSettings(askGit(user, "--null", "--show-scope", "--show-origin", "--list"))
	git.given, _ = strconv.Atoi(user.env.Get(gitCount))
	return git
}

// parseGitSettings keeps the last value of each key, unless that is empty, which turns it off.
func parseGitSettings(listed string) *gitSettings {
	git := new(gitSettings)
	for fields := range slices.Chunk(strings.Split(strings.TrimSuffix(listed, "\x00"), "\x00"), 3) {
		if len(fields) < 3 {
			break
		}
		if fields[0] == "system" && git.systemFile == "" {
			git.systemFile = strings.TrimPrefix(fields[1], "file:")
		}
		key, value, _ := strings.Cut(fields[2], "\n")
		git.lines = slices.DeleteFunc(git.lines, func(earlier gitSetting) bool { return earlier.key == key })
		if value != "" {
			git.lines = append(git.lines, gitSetting{key, value})
		}
	}
	return git
}

// matching returns the lines that give name a value, for every URL or remote or for one.
func (g *gitSettings) matching(name string) []gitSetting {
	return slices.DeleteFunc(slices.Clone(g.lines), func(s gitSetting) bool {
		return !strings.HasSuffix(s.key, "."+name) || !strings.HasPrefix(s.key, "http.") && !strings.HasPrefix(s.key, "remote.")
	})
}

func (g *gitSettings) export(recipe *Recipe) {
	for i, s := range g.overrides {
		recipe.set(s.key, gitKey+strconv.Itoa(g.given+i))
		recipe.set(s.value, gitValue+strconv.Itoa(g.given+i))
		recipe.set(strconv.Itoa(g.given+len(g.overrides)), gitCount)
	}
}

// routeGit overrides git's proxies. It reports whether it could do so for all of them.
func (p Plan) routeGit(env Env, git *gitSettings) (all bool) {
	all = true
	for _, setting := range git.matching("proxy") {
		own, usable := setting.parent()
		port := ""
		if usable {
			port, usable = p.portFor(own, env)
		}
		if all = all && usable; usable {
			git.overrides = append(git.overrides, gitSetting{setting.key, p.urlAt(port)})
		}
	}
	return all
}

// trustGit adds the CA to each file of roots that git has been given. For a git that has none, it
// goes into the configuration of the lowest rank, so that whatever a repository or a script sets still wins.
func (p Plan) trustGit(user client, git *gitSettings, recipe *Recipe) error {
	own := git.matching("sslcainfo")
	if user.env.Get("GIT_SSL_CAINFO") != "" {
		return nil
	}
	for _, setting := range own {
		if had := user.roots.read(user.path(setting.value)); len(had) > 0 {
			path, err := p.writeRoots(had)
			if err != nil {
				return err
			}
			git.overrides = append(git.overrides, gitSetting{setting.key, path})
		}
	}
	had := user.roots.read(systemRoots)
	if len(had)+len(p.Roots) == 0 || slices.ContainsFunc(own, func(s gitSetting) bool { return s.key == "http.sslcainfo" }) {
		return nil
	}
	roots, err := p.writeRoots(had)
	if err != nil || user.env.Get("GIT_CONFIG_NOSYSTEM") != "" {
		git.overrides = append(git.overrides, gitSetting{"http.sslcainfo", roots})
		return err
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	text := "[http]\n\tsslCAInfo = \"" + quote(roots) + "\"\n"
	if system := cmp.Or(user.env.Get(gitSystem), git.systemFile); system != "" {
		text += "[include]\n\tpath = \"" + quote(user.path(system)) + "\"\n"
	}
	path, err := p.write("git", ".conf", []byte(text), []byte(text), 0o644)
	recipe.set(path, gitSystem)
	return err
}

func gitTrust(c client, target inspect.Target) Trust {
	own := c.env.Get("GIT_SSL_CAINFO")
	if own == "" && c.process.Root == "" {
		// Its remote's URL is the last argument of git's helper.
		remote := "https://" + target.HostPort()
		if named := last(c.process.Args); strings.HasPrefix(named, "https://") && !strings.Contains(named, "@") && strings.Contains(named, target.Host) {
			remote = named
		}
		own = strings.TrimSpace(askGit(c, "--get-urlmatch", "http.sslcainfo", remote))
	}
	if own == "" && c.process.Program == "git-lfs" {
		return Trust{c.opensslRoots()}
	}
	return c.firstOf(own)
}

// parent returns the setting as a proxy's URL. It reports false for one that git must keep.
func (s gitSetting) parent() (string, bool) {
	// An override of remote.origin.proxy would reach every repository that the command clones.
	if !strings.HasPrefix(s.key, "http.") {
		return "", false
	}
	typed := s.value
	if !strings.Contains(typed, "://") {
		typed = "http://" + typed
	}
	proxy, err := url.Parse(typed)
	if err != nil {
		return typed, true // PortVia takes a password that is not escaped
	}
	// For a user with no password, git asks its credential helper.
	if _, hasPassword := proxy.User.Password(); proxy.User.Username() != "" && !hasPassword {
		return "", false
	}
	if proxy.Port() == "" && proxy.Scheme != "https" {
		proxy.Host = net.JoinHostPort(proxy.Hostname(), curlPort)
	}
	return proxy.String(), true
}

// gitReads matches the variables that lead git to its settings. It gets no others, since the client may be another user's.
var gitReads = regexp.MustCompile(`(?i)^(GIT_CONFIG\w*|GIT_DIR|HOME\w*|USERPROFILE|XDG_CONFIG_HOME|SYSTEMROOT|PROGRAMDATA)=`)

// askGit returns what "git config" prints for the client.
func askGit(c client, query ...string) string {
	program, err := exec.LookPath("git")
	if err != nil || isInstallerStub(program) {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, append([]string{"config"}, query...)...)
	cmd.Dir, cmd.Env = c.process.Dir, slices.DeleteFunc(append([]string{}, c.env...), func(entry string) bool { return !gitReads.MatchString(entry) })
	listed, _ := cmd.Output() // It fails if there is no such setting.
	return string(listed)
}

// isInstallerStub spots the git of a Mac with no developer tools, which opens a dialog that offers them.
func isInstallerStub(program string) bool {
	return runtime.GOOS == "darwin" && program == "/usr/bin/git" &&
		!slices.ContainsFunc([]string{"/var/db/xcode_select_link", "/Library/Developer/CommandLineTools", "/Applications/Xcode.app"}, exists)
}
