package render

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// IdentifyBuild returns the build that getenv tells of, and the CI service's name for this machine.
// It reads only the variables named here, none of which is a secret.
func IdentifyBuild(getenv func(string) string) (build report.Build, agent string) {
	get := func(name string) string { return sanitize.Text(getenv(name)) }
	switch {
	case isSet(getenv, "GITHUB_ACTIONS"):
		build = report.Build{Service: "github", Pipeline: get("GITHUB_REPOSITORY"), Job: get("GITHUB_JOB"), ID: get("GITHUB_RUN_ID")}
		if build.Pipeline != "" && build.ID != "" {
			build.URL = link(cmp.Or(get("GITHUB_SERVER_URL"), "https://github.com"), "", build.Pipeline, "actions/runs", build.ID)
		}
		return build, get("RUNNER_NAME")
	case isSet(getenv, "TF_BUILD"):
		build = report.Build{Service: "azure-pipelines", Pipeline: get("BUILD_DEFINITIONNAME"), Job: get("SYSTEM_JOBDISPLAYNAME"), ID: get("BUILD_BUILDID")}
		if project := get("SYSTEM_TEAMPROJECT"); project != "" && build.ID != "" {
			collection := cmp.Or(get("SYSTEM_COLLECTIONURI"), get("SYSTEM_TEAMFOUNDATIONCOLLECTIONURI"))
			build.URL = link(collection, "buildId="+url.QueryEscape(build.ID), url.PathEscape(project), "_build/results")
		}
		return build, get("AGENT_NAME")
	case isSet(getenv, "GITLAB_CI"):
		build = report.Build{Service: "gitlab", Pipeline: get("CI_PROJECT_PATH"), Job: get("CI_JOB_NAME"), ID: get("CI_JOB_ID"), URL: link(get("CI_JOB_URL"), "")}
		return build, get("CI_RUNNER_DESCRIPTION")
	case isSet(getenv, "BUILDKITE"):
		build = report.Build{
			Service: "buildkite", Pipeline: get("BUILDKITE_PIPELINE_SLUG"), Job: get("BUILDKITE_LABEL"), ID: get("BUILDKITE_BUILD_NUMBER"), URL: link(get("BUILDKITE_BUILD_URL"), ""),
		}
		return build, get("BUILDKITE_AGENT_NAME")
	case getenv("JENKINS_URL") != "":
		build = report.Build{Service: "jenkins", Pipeline: get("JOB_NAME"), Job: get("STAGE_NAME"), ID: get("BUILD_NUMBER"), URL: link(get("BUILD_URL"), "")}
		return build, get("NODE_NAME")
	}
	return report.Build{}, ""
}

func isSet(getenv func(string) string, name string) bool {
	return strings.EqualFold(getenv(name), "true")
}

// link returns a web address below base, with neither base's login nor its query. It is empty if base is none.
func link(base, query string, escapedPath ...string) string {
	u, err := url.Parse(base)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return ""
	}
	u.User, u.RawQuery, u.Fragment = nil, query, ""
	return u.JoinPath(escapedPath...).String()
}
