//go:build deploys && linux

package applies

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

const pulumiState = ".pulumi/stacks/shop/prod.json"

var (
	pulumi = tool{setUp: setUpPulumi, command: pulumiUp, made: pulumiMade, stored: pulumiStored, unlock: deleteLocks}

	// A stash is built in, and so needs no provider. It exists only in the state, so Pulumi's own word says when one was made.
	stashCreated = regexp.MustCompile(`pulumi:index:Stash (r\d+) created`)
	stashURN     = regexp.MustCompile(`pulumi:index:Stash::(r\d+)$`)
)

func TestPulumi(t *testing.T) { compare(t, pulumi) }

func setUpPulumi(j *job) {
	need(j.T, "pulumi", "pulumi-language-yaml")
	j.env = append(j.env,
		"PULUMI_SKIP_UPDATE_CHECK=true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true", "PULUMI_CONFIG_PASSPHRASE=lab",
		"PULUMI_BACKEND_URL=azblob://"+containerName, "AZURE_STORAGE_ACCOUNT="+j.account.name, "AZURE_STORAGE_KEY="+accountKey)
	up := pulumiUp(j, 0)
	j.must("pulumi", "stack", "init", "prod", "--non-interactive")
	j.must(up...)
}

func pulumiUp(j *job, resources int) []string {
	var project strings.Builder
	const stash = "  %s: {type: 'pulumi:index:Stash', properties: {input: '%s'}}\n"
	fmt.Fprintf(&project, "name: shop\nruntime: yaml\nresources:\n"+stash, "ballast", ballast())
	for i := range resources {
		fmt.Fprintf(&project, stash, fmt.Sprintf("r%d", i), "x")
	}
	write(j.T, j.dir, "Pulumi.yaml", project.String())
	return []string{"pulumi", "up", "--stack=prod", "--yes", "--skip-preview", "--non-interactive", "--color=never"}
}

func pulumiMade(_ *job, output string) (names []string) {
	for _, match := range stashCreated.FindAllStringSubmatch(output, -1) {
		names = append(names, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(names))) // A resource's line may be printed again.
}

func pulumiStored(j *job) (names []string) {
	var state struct {
		Checkpoint struct {
			Latest struct{ Resources []struct{ URN string } }
		}
	}
	check(j.T, json.Unmarshal(j.account.read(j.T, pulumiState), &state))
	for _, resource := range state.Checkpoint.Latest.Resources {
		if match := stashURN.FindStringSubmatch(resource.URN); match != nil {
			names = append(names, match[1])
		}
	}
	return names
}

// deleteLocks does what "pulumi cancel" would. Pulumi takes no lease: its lock is a blob.
func deleteLocks(j *job) bool {
	page, err := j.account.direct.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: new(".pulumi/locks/")}).NextPage(j.Context())
	check(j.T, err)
	for _, lock := range page.Segment.BlobItems {
		_, err := j.account.direct.NewBlobClient(*lock.Name).Delete(j.Context(), nil)
		check(j.T, err)
	}
	return len(page.Segment.BlobItems) > 0
}
