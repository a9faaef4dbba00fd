//go:build moreclients

package clients_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

// toolAt is e2e.Tool for a program of which only one line of versions has the habit under test.
func toolAt(t *testing.T, name, version string) string {
	program := e2e.Tool(t, name)
	j := &job{T: t, dir: t.TempDir()}
	if output, _ := j.command(program, "--version"); !strings.Contains(string(output), version) {
		t.Fatalf("needs %s %s first on PATH, not: %s", name, version, output)
	}
	return program
}

// TestMaven39 fetches a build extension, which needs no plug-in. This Maven ignores Java's proxy unless it is told not to.
func TestMaven39(t *testing.T) {
	mvn := toolAt(t, "mvn", "Maven 3.9.")
	resolve := func(j *job) {
		const artifact, pom = "<groupId>lab</groupId><artifactId>demo</artifactId><version>1</version>", "<project><modelVersion>4.0.0</modelVersion>%s</project>"
		j.serve("/lab/demo/1/demo-1.pom", fmt.Appendf(nil, pom, artifact))
		j.serve("/lab/demo/1/demo-1.jar", payload())
		j.write("pom.xml", fmt.Appendf(nil, pom, strings.Replace(artifact, "demo", "app", 1)+"<build><extensions><extension>"+artifact+"</extension></extensions></build>"))
		j.write("settings.xml", []byte("<settings><mirrors><mirror><id>lab</id><mirrorOf>*</mirrorOf><url>"+j.url+"</url></mirror></mirrors></settings>"))
		j.args = []string{mvn, "--batch-mode", "--settings", "settings.xml", "-Dmaven.repo.local=repository", "validate"}
		j.output = "repository/lab/demo/1/demo-1.jar"
	}
	heal(t, resolve)
	same(t, resolve)
}

func yarnAdd(yarn string) func(*job) {
	return func(j *job) {
		npmInstall(yarn)(j)
		j.env = []string{"YARN_ENABLE_TELEMETRY=0", "YARN_NODE_LINKER=node-modules", "YARN_NPM_REGISTRY_SERVER=" + j.url, "YARN_HTTP_RETRY=0", "YARN_NPM_MINIMAL_AGE_GATE=0"}
		j.args = []string{yarn, "add", "demo"}
	}
}

// TestYarn4 is for a client that reads none of the common proxy variables.
func TestYarn4(t *testing.T) {
	yarn := toolAt(t, "yarn", "4.")
	heal(t, yarnAdd(yarn))
	same(t, yarnAdd(yarn))
	t.Run("with a proxy and roots of its own", func(t *testing.T) {
		behindOwnProxy(t, yarnAdd(yarn), ".yarnrc.yml", "httpsProxy: \"PROXY\"\nhttpsCaFilePath: lab.pem\n", e2e.Tool(t, "curl"), "-sSo", "page")
	})
}

// TestShells has each shell take the variables and give them up again.
func TestShells(t *testing.T) {
	for shell, script := range map[string]string{
		"zsh":  `eval "$($MEDIC env)"; test -s "$NODE_EXTRA_CA_CERTS" && echo has a bundle; eval "$($MEDIC env --unset)"; env`,
		"fish": `$MEDIC env | source; test -s "$NODE_EXTRA_CA_CERTS"; and echo has a bundle; $MEDIC env --unset | source; env`,
		"pwsh": `$utf8 = [Console]::OutputEncoding; [Console]::OutputEncoding = [Text.Encoding]::GetEncoding(437)
			& $Env:MEDIC env | Invoke-Expression; if (Test-Path -LiteralPath $Env:NODE_EXTRA_CA_CERTS) { 'has a bundle' }
			& $Env:MEDIC env --unset | Invoke-Expression; [Console]::OutputEncoding = $utf8; env`,
	} {
		t.Run(shell, func(t *testing.T) {
			const state, own = `it's $hére ‘😀’`, `HTTPS_PROXY=http://ci:pä$'\"@corp.test:3128`
			j := &job{T: t, dir: t.TempDir()}
			j.write(state+"/ca.pem", lab.NewAuthority("Proxy").PEM())
			j.env = []string{
				own, "MEDIC=" + binary, "SHELL=" + shell, "TLSMEDIC_LISTEN=8123", "TLSMEDIC_STATE_DIR=" + j.path(state),
				"LANG=C.UTF-8", "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off",
			}
			output, err := j.command(e2e.Tool(t, shell), "-c", script)
			text := string(output)
			if err != nil || !strings.Contains(text, "has a bundle") || !strings.Contains(text, own+"\n") || strings.Contains(text, "NODE_EXTRA") || strings.Contains(text, "TLSMEDIC_SAVED") {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
