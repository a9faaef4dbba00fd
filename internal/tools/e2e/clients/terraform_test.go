package clients_test

import (
	"crypto/sha256"
	"fmt"
	"os/exec"
	"runtime"
	"testing"
)

// TestTerraform runs "init" against a network mirror, with OpenTofu and Terraform if both are installed.
func TestTerraform(t *testing.T) {
	var tried bool
	for _, name := range []string{"tofu", "terraform"} {
		if _, err := exec.LookPath(name); err == nil {
			tried = true
			t.Run(name, func(t *testing.T) { try(t, terraformInit(goTool(t, name))) })
		}
	}
	if !tried {
		t.Skip("needs tofu or terraform on PATH; .ci/run installs it")
	}
}

func terraformInit(program string) func(*job) {
	return func(j *job) {
		const provider, executable = "registry.test/lab/demo", "terraform-provider-demo_v1.0.0"
		archive := zipOf(j, map[string][]byte{executable: payload()})
		j.serveJSON("/"+provider+"/index.json", `{"versions": {"1.0.0": {}}}`)
		j.serveJSON("/"+provider+"/1.0.0.json", fmt.Sprintf(`{"archives": {"%s_%s": {"url": "demo.zip", "hashes": ["zh:%x"]}}}`,
			runtime.GOOS, runtime.GOARCH, sha256.Sum256(archive)))
		j.serve("/"+provider+"/demo.zip", archive)

		j.write("main.tf", fmt.Appendf(nil, "terraform {\n required_providers {\n demo = { source = %q }\n }\n}\n", provider))
		settings := j.write("cli.tfrc", fmt.Appendf(nil, "provider_installation {\n network_mirror {\n url = %q\n }\n}\n", j.url+"/"))
		j.env = []string{"TF_CLI_CONFIG_FILE=" + settings, "CHECKPOINT_DISABLE=1"}
		j.args = []string{program, "init", "-input=false"}
		j.output = ".terraform/providers/" + provider + "/1.0.0/*/" + executable
	}
}
