package render

import (
	"testing"

	"github.com/tlsmedic/tlsmedic/internal/report"
)

func TestIdentify(t *testing.T) {
	for _, c := range []struct {
		env   map[string]string
		want  report.Build
		agent string
	}{
		{
			map[string]string{"GITHUB_ACTIONS": "true", "GITHUB_REPOSITORY": "shop/infra", "GITHUB_JOB": "plan", "GITHUB_RUN_ID": "42", "RUNNER_NAME": "r1\n##[error]"},
			report.Build{Service: "github", Pipeline: "shop/infra", Job: "plan", ID: "42", URL: "https://github.com/shop/infra/actions/runs/42"}, "r1 # #[error]",
		},
		{
			map[string]string{"TF_BUILD": "True", "BUILD_BUILDID": "7", "SYSTEM_COLLECTIONURI": "https://dev.azure.com/shop/", "SYSTEM_TEAMPROJECT": "Web Shop", "AGENT_NAME": "a1"},
			report.Build{Service: "azure-pipelines", ID: "7", URL: "https://dev.azure.com/shop/Web%20Shop/_build/results?buildId=7"}, "a1",
		},
		{
			map[string]string{"GITLAB_CI": "true", "CI_JOB_ID": "9", "CI_JOB_URL": "https://ci:SECRET@git.test/shop/infra/-/jobs/9?token=SECRET"},
			report.Build{Service: "gitlab", ID: "9", URL: "https://git.test/shop/infra/-/jobs/9"}, "",
		},
		{map[string]string{"GITLAB_CI": "true", "CI_JOB_URL": "javascript://x/%0aalert(1)"}, report.Build{Service: "gitlab"}, ""},
		{
			map[string]string{"JENKINS_URL": "https://ci.test/", "JOB_NAME": "infra", "BUILD_NUMBER": "5", "BUILD_URL": "https://ci.test/job/infra/5/", "NODE_NAME": "n1"},
			report.Build{Service: "jenkins", Pipeline: "infra", ID: "5", URL: "https://ci.test/job/infra/5/"}, "n1",
		},
		{
			map[string]string{"BUILDKITE": "true", "BUILDKITE_PIPELINE_SLUG": "infra", "BUILDKITE_BUILD_NUMBER": "6", "BUILDKITE_AGENT_NAME": "k1"},
			report.Build{Service: "buildkite", Pipeline: "infra", ID: "6"}, "k1",
		},
		{map[string]string{"AGENT_NAME": "not in a pipeline"}, report.Build{}, ""},
	} {
		if build, agent := IdentifyBuild(func(name string) string { return c.env[name] }); build != c.want || agent != c.agent {
			t.Errorf("%v: got %#v on %q", c.env, build, agent)
		}
	}
}
