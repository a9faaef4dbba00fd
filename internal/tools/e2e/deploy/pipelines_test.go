package deploy

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

// A step is one of a GitHub action or of an Azure template.
type step struct {
	Run, Bash string
	Env       map[string]string
}

// commands shows that a job's script ran behind the proxy, in one shell, and stopped at the first failure.
const commands = "greeting='it is \"$ok\"'\necho \"$greeting at $HTTPS_PROXY\"\n(exit 7) | cat\necho unreachable"

// wantStepsRun runs a template's steps as its runner would, with the inputs filled in.
func wantStepsRun(t *testing.T, steps []step, inputs map[string]string) {
	t.Helper()
	dir := t.TempDir()
	inputs["intercept"], inputs["report"] = "downloads, *.example.com", "my report.json"
	expression := regexp.MustCompile(`^\$\{\{ (?:inputs|parameters)\.(\w+) }}$`)
	var last *exec.Cmd
	var out []byte
	for _, s := range steps {
		script := write(t, dir, "step.sh", cmp.Or(s.Run, s.Bash))
		output(t, command(t, e2e.Tool(t, "shellcheck"), "--shell=bash", script))
		if last != nil && !last.ProcessState.Success() {
			t.Fatalf("a step failed early: %s", out)
		}
		last = command(t, e2e.Tool(t, "bash"), script)
		last.Dir = dir
		for name, value := range s.Env {
			last.Env = append(last.Env, name+"="+inputs[expression.ReplaceAllString(value, "$1")])
		}
		out, _ = last.CombinedOutput()
	}
	wantText(t, string(out), `it is "$ok" at http://`)
	if code := last.ProcessState.ExitCode(); code != 7 || strings.Contains(string(out), "unreachable") {
		t.Errorf("exit %d: %s", code, out)
	}
	_, err := os.Stat(filepath.Join(dir, inputs["report"]))
	check(t, err)
}

func TestGitHubAction(t *testing.T) {
	// actionlint checks an action through a workflow that uses it.
	dir := t.TempDir()
	write(t, dir, ".git/HEAD", "")
	write(t, dir, "action/action.yml", read(t, "deploy/github-action/action.yml"))
	write(t, dir, ".github/workflows/deploy.yml", `on: push
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: ./action
        with: {run: terraform init, intercept: downloads, rerun: 1, report: r.html, working-directory: infra}
`)
	lint := command(t, e2e.Tool(t, "actionlint"))
	lint.Dir = dir
	output(t, lint)

	var action struct{ Runs struct{ Steps []step } }
	readYAML(t, "deploy/github-action/action.yml", &action)
	wantStepsRun(t, action.Runs.Steps, map[string]string{"run": commands, "rerun": "1"})
}

func TestAzureTemplate(t *testing.T) {
	const name = "deploy/azure-pipelines/tlsmedic.yml"
	var template struct {
		Parameters []struct{ Name string }
		Steps      []step
	}
	readYAML(t, name, &template)
	declared := map[string]bool{}
	for _, parameter := range template.Parameters {
		declared[parameter.Name] = true
	}
	for _, use := range regexp.MustCompile(`parameters\.(\w+)`).FindAllStringSubmatch(read(t, name), -1) {
		if !declared[use[1]] {
			t.Errorf("%s is not declared", use[0])
		}
	}
	wantStepsRun(t, template.Steps, map[string]string{"script": commands})
}

func TestGitLabSnippet(t *testing.T) {
	var jobs map[string]struct {
		Extends   string
		Script    []string
		Variables map[string]string
		Artifacts struct{ Paths []string }
	}
	readYAML(t, "deploy/gitlab/tlsmedic.gitlab-ci.yml", &jobs)
	job, dir := jobs["terraform-init"], t.TempDir()
	base := jobs[job.Extends]
	script := command(t, "sh", "-c", strings.Replace(job.Script[0], "terraform init", "env", 1))
	for name, value := range base.Variables {
		script.Env = append(script.Env, name+"="+strings.ReplaceAll(value, "$CI_PROJECT_DIR", dir))
	}
	wantText(t, output(t, script), "HTTPS_PROXY=http://", "SSL_CERT_FILE=")
	_, err := os.Stat(filepath.Join(dir, base.Artifacts.Paths[0]))
	check(t, err)
}
