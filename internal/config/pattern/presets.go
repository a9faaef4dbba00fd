package pattern

import (
	"slices"
	"strings"
)

// Presets lists the words that stand for several hosts.
func Presets() []string {
	return []string{"downloads", "package-registries", "image-registries", "git-hosts"}
}

// FixedHosts returns those of a preset's patterns that name one host, or nil if word is no preset.
func FixedHosts(word string) []string {
	return slices.DeleteFunc(preset(word), func(pattern string) bool { return strings.HasPrefix(pattern, "*") })
}

// preset returns the patterns that a word stands for, or nil.
//
// The lists follow the vendors' pages for firewall administrators. They leave out
// storage that other tenants share, such as *.blob.core.windows.net.
func preset(word string) []string {
	switch strings.ToLower(word) {
	case "downloads":
		// github.com only redirects to these, and also carries git credentials.
		return []string{
			"registry.terraform.io", "releases.hashicorp.com", "registry.opentofu.org", "get.opentofu.org", "get.pulumi.com",
			"release-assets.githubusercontent.com", "objects.githubusercontent.com", "github-releases.githubusercontent.com",
		}
	case "package-registries":
		return []string{
			"registry.npmjs.org", "*.npmjs.org", "*.npmjs.com", "registry.yarnpkg.com", "repo.yarnpkg.com",
			"pypi.org", "files.pythonhosted.org", "*.anaconda.org", "repo.anaconda.com",
			"repo.maven.apache.org", "repo1.maven.org", "maven.google.com", "dl.google.com",
			"services.gradle.org", "downloads.gradle.org", "plugins.gradle.org", "plugins-artifacts.gradle.org",
			"proxy.golang.org", "sum.golang.org", "*.golang.org",
			"index.crates.io", "static.crates.io", "static.rust-lang.org",
			"api.nuget.org", "globalcdn.nuget.org", "dist.nuget.org",
			"rubygems.org", "index.rubygems.org", "repo.packagist.org", "pub.dev",
			"*.pkg.github.com", "github-registry-files.githubusercontent.com", "pkg-npm.githubusercontent.com", "pkg-containers.githubusercontent.com",
			"pkgs.dev.azure.com", "*.pkgs.visualstudio.com", "*.vsblob.vsassets.io",
			"release-assets.githubusercontent.com", "codeload.github.com", // Gradle's distributions, and most of Composer's packages
		}
	case "image-registries":
		return []string{
			"registry-1.docker.io", "index.docker.io", "production.cloudflare.docker.com", "production.cloudfront.docker.com",
			"docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com",
			"ghcr.io", "pkg-containers.githubusercontent.com",
			"quay.io", "*.quay.io", "registry.redhat.io", "registry.access.redhat.com",
			"mcr.microsoft.com", "*.data.mcr.microsoft.com", "*.azurecr.io",
			"gcr.io", "*.gcr.io", "*.pkg.dev", "registry.k8s.io", "cdn.registry.k8s.io",
			"public.ecr.aws", "d2glxqk2uabbnd.cloudfront.net", "d5l0dvt14r5h8.cloudfront.net",
			"registry.gitlab.com", "cdn.registry.gitlab-static.net",
		}
	case "git-hosts":
		return []string{
			"github.com", "codeload.github.com", "lfs.github.com", "github-cloud.githubusercontent.com", "github-cloud.s3.amazonaws.com",
			"gitlab.com", "bitbucket.org", "dev.azure.com", "*.visualstudio.com",
		}
	}
	return nil
}
