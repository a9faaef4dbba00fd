package deploy

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/tools/e2e"
)

// A step is one of a GitHub action or of an Azure template.
type step struct {
	Run, Bash string
	Env       map[string]string
}

// commands shows that a job's script ran behind the proxy, in one shell, and stopped at the first failure.
const commands = "greeting='it is \"$ok\"'\necho \"$greeting at $HTTPS_PROXY\"\n(exit 7) | cat\necho unreachable"

var expression = regexp.MustCompile(`\$\{\{ (?:inputs|parameters)(?:\.|\[')([\w-]+)(?:'])? }}`)

// stepCommand returns a step as its runner would run it in dir, with the inputs filled in.
func stepCommand(t *testing.T, dir string, s step, inputs map[string]string) *exec.Cmd {
	t.Helper()
	cmd := command(t, e2e.Tool(t, "bash"), write(t, dir, "step.sh", cmp.Or(s.Run, s.Bash)))
	cmd.Dir = dir
	for name, value := range s.Env {
		if m := expression.FindStringSubmatch(value); m != nil {
			value = inputs[m[1]]
		}
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// wantStepsRun runs a template's steps, of which the last must fail, and none may write to stderr.
func wantStepsRun(t *testing.T, steps []step, inputs map[string]string) {
	t.Helper()
	dir := t.TempDir()
	inputs["intercept"], inputs["report"] = "auto, *.example.com", "my report.json"
	var out []byte
	for i, s := range steps {
		cmd := stepCommand(t, dir, s, inputs)
		output(t, command(t, e2e.Tool(t, "shellcheck"), "--shell=bash", cmd.Args[1]))
		var stderr strings.Builder
		cmd.Stderr = &stderr
		out, _ = cmd.Output()
		want := 0
		if i == len(steps)-1 {
			want = 7
		}
		if code := cmd.ProcessState.ExitCode(); code != want || stderr.Len() > 0 || strings.Contains(string(out), "unreachable") {
			t.Fatalf("step %d: exit %d, with %q on stderr: %s", i+1, code, &stderr, out)
		}
	}
	wantText(t, string(out), `it is "$ok" at http://`, "tlsmedic: no connection")
	_, err := os.Stat(filepath.Join(dir, inputs["report"]))
	check(t, err)
}

// wantTrustWhereNeeded looks at the flags that a step gives, with a stand-in for tlsmedic, so that no store is changed.
func wantTrustWhereNeeded(t *testing.T, s step, input, systemVariable string) {
	t.Helper()
	dir := t.TempDir()
	check(t, os.Chmod(write(t, dir, "tlsmedic", "#!/bin/sh\necho \"$@\""), 0o755))
	for _, c := range []struct{ system, intercept, trust, want string }{
		{"Windows", "auto", "True", "run --intercept auto --trust-ca -- "},
		{"macOS", "auto", "true", "run --intercept auto --trust-ca -- "},
		{"Windows", "auto", "false", "run --intercept auto -- "},
		{"Linux", "auto", "true", "run --intercept auto -- "},
		{"Windows", "", "true", "run -- "},
	} {
		cmd := stepCommand(t, dir, s, map[string]string{"intercept": c.intercept, input: c.trust})
		cmd.Env = append(cmd.Env, "PATH="+dir, systemVariable+"="+c.system)
		if got := output(t, cmd); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

// wantGitBashTamed has stand-ins for Git Bash's cygpath and for tlsmedic, which shows what it is given and runs the command.
func wantGitBashTamed(t *testing.T, s step, input string) {
	t.Helper()
	dir := t.TempDir()
	check(t, os.Chmod(write(t, dir, "cygpath", "#!/bin/sh\necho \"$2\""), 0o755))
	check(t, os.Chmod(write(t, dir, "tlsmedic", "#!/bin/sh\necho \"outside: $MSYS2_ENV_CONV_EXCL\"; shift 2; exec \"$@\""), 0o755))
	cmd := stepCommand(t, dir, s, map[string]string{input: "#!/usr/bin/env bash\necho \"inside: $MSYS2_ENV_CONV_EXCL\""})
	cmd.Env = append(cmd.Env, "PATH="+dir, "MSYS2_ENV_CONV_EXCL=A;B")
	wantText(t, output(t, cmd), "outside: *\ninside: A;B")
}

// wantAdvisedInputs checks that a verdict speaks of inputs, and that the step takes each input that one can name.
func wantAdvisedInputs(t *testing.T, s step, input, systemVariable string) {
	t.Helper()
	l, dir := lab.Start(t), t.TempDir()
	damagedSite(l, "damaged.test")
	roots := write(t, dir, "lab.pem", string(l.Root.PEM()))
	cmd := stepCommand(t, dir, s, map[string]string{input: e2e.Tool(t, "curl") + " -sSf -o download " + l.URL("damaged.test", "/")})
	cmd.Env = append(cmd.Env, "TLSMEDIC_DNS="+l.DNS.Addr, "TLSMEDIC_CA_FILE="+roots, "CURL_CA_BUNDLE="+roots)
	out, _ := cmd.Output() // The download fails.
	wantText(t, string(out), "give this step these inputs", "intercept: auto")

	check(t, os.Chmod(write(t, dir, "tlsmedic", "#!/bin/sh\necho \"$@\""), 0o755))
	cmd = stepCommand(t, dir, s, map[string]string{"intercept": "deploy", "rerun": "3", "no-intercept": "a.test", "observe-only": "false", "trust-ca": "true", "trustCA": "False"})
	cmd.Env = append(cmd.Env, "PATH="+dir, systemVariable+"=Windows")
	wantText(t, output(t, cmd), "run --intercept deploy --rerun 3 --no-intercept a.test --observe-only=false --trust-ca -- ")
}

func TestNoExampleRerunsAnApply(t *testing.T) {
	for _, name := range []string{"docs/deploy.md", "deploy/github-action/action.yml", "deploy/azure-pipelines/tlsmedic.yml", "deploy/gitlab/tlsmedic.gitlab-ci.yml"} {
		rerun, applies := regexp.MustCompile(`rerun:? \d`), 0
		for _, example := range regexp.MustCompile(`- (uses:|template:|tlsmedic run)`).Split(read(t, name), -1) {
			if !strings.Contains(example, "terraform apply") {
				continue
			}
			applies++
			if rerun.MatchString(example) || strings.Contains(example, "terraform init") || !regexp.MustCompile(`intercept:? deploy`).MatchString(example) {
				t.Errorf("%s has the step %.200s", name, example)
			}
		}
		if applies == 0 {
			t.Errorf("%s shows no apply", name)
		}
	}
}

func TestWorkflow(t *testing.T) {
	output(t, command(t, e2e.Tool(t, "actionlint"), ".github/workflows/test.yml"))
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
        with: {run: terraform init, intercept: auto, no-intercept: a.test, observe-only: true, rerun: 1, trust-ca: false, report: r.html, working-directory: infra}
`)
	lint := command(t, e2e.Tool(t, "actionlint"))
	lint.Dir = dir
	output(t, lint)

	var action struct{ Runs struct{ Steps []step } }
	readYAML(t, "deploy/github-action/action.yml", &action)
	wantStepsRun(t, action.Runs.Steps, map[string]string{"run": commands, "rerun": "1"})
	wantTrustWhereNeeded(t, action.Runs.Steps[1], "trust-ca", "RUNNER_OS")
	wantGitBashTamed(t, action.Runs.Steps[1], "run")
	wantAdvisedInputs(t, action.Runs.Steps[1], "run", "RUNNER_OS")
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
	for _, use := range expression.FindAllStringSubmatch(read(t, name), -1) {
		if !declared[use[1]] {
			t.Errorf("%s is not declared", use[0])
		}
	}
	wantStepsRun(t, template.Steps, map[string]string{"script": commands})
	wantTrustWhereNeeded(t, template.Steps[1], "trustCA", "AGENT_OS")
	wantGitBashTamed(t, template.Steps[1], "script")
	wantAdvisedInputs(t, template.Steps[1], "script", "AGENT_OS")
}

func TestGitLabSnippet(t *testing.T) {
	var jobs map[string]struct {
		Extends   string
		Script    []string
		After     []string `json:"after_script"`
		Variables map[string]string
		Artifacts struct{ Paths []string }
	}
	readYAML(t, "deploy/gitlab/tlsmedic.gitlab-ci.yml", &jobs)
	job, dir, l := jobs["terraform"], t.TempDir(), lab.Start(t)
	base := jobs[job.Extends]
	l.Site("init.test", &lab.Origin{})
	l.Site("apply.test", &lab.Origin{})
	roots := write(t, dir, "lab.pem", string(l.Root.PEM()))
	shell := func(lines []string, env ...string) string {
		cmd := command(t, "sh", "-ec", "exec 2>&1\n"+strings.Join(lines, "\n"))
		cmd.Dir, cmd.Env = dir, append(append(cmd.Env, env...), "TLSMEDIC_DNS="+l.DNS.Addr, "TLSMEDIC_CA_FILE="+roots)
		for name, value := range base.Variables {
			cmd.Env = append(cmd.Env, name+"="+strings.ReplaceAll(value, "$CI_PROJECT_DIR", dir))
		}
		return output(t, cmd)
	}
	withTerraform := func(standIn string) []string {
		lines := slices.Clone(job.Script)
		for i := range lines {
			lines[i] = strings.Replace(lines[i], "-- terraform", "-- sh "+write(t, dir, "stand-in.sh", standIn), 1)
		}
		return lines
	}

	shell(withTerraform(fmt.Sprintf("if [ $1 = init ]; then url=%s; else url=%s; fi; %s -sSf --cacert %s $url",
		l.URL("init.test", "/"), l.URL("apply.test", "/"), e2e.Tool(t, "curl"), roots)))
	shell(base.After)
	page, reports := base.Artifacts.Paths[0], base.Artifacts.Paths[1]
	wantText(t, shell([]string{"cat " + page}), "init.test", "apply.test")
	for _, name := range []string{"init", "apply"} {
		wantText(t, shell([]string{"cat " + reports + name + ".json"}), name+".test")
	}

	wantText(t, shell(withTerraform("true"), "TMPDIR="+filepath.Join(dir, "missing")), "the proxy cannot start")
}
