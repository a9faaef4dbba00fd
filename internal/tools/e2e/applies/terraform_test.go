//go:build deploys && linux

package applies

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"
)

const terraformState = "prod.tfstate"

// Each resource writes its name into a ledger when it is made.
const terraformProject = `
terraform {
  backend "azurerm" {
    storage_account_name = %q
    container_name       = %q
    key                  = %q
    use_cli              = false
    use_msi              = false
  }
}
variable "resources" { default = 0 }
resource "terraform_data" "ballast" { input = %q }
resource "terraform_data" "r" {
  count = var.resources
  provisioner "local-exec" { command = "echo r${count.index} >>ledger" }
}
`

var terraform = tool{setUp: setUpTerraform, command: terraformApply, made: terraformMade, stored: terraformStored, unlock: breakLease}

func TestTerraform(t *testing.T) { compare(t, terraform) }

// The random link seldom strikes a reply as short as a write's, so this strikes one of each kind.
func TestTerraformWithADamagedReplyToEachWrite(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	setUpTerraform(j)
	for i, write := range []struct{ name, comp, action string }{
		{"taking the lease", "lease", "acquire"},
		{"the lock's metadata", "metadata", ""},
		{"the state", "", ""},
		{"releasing the lease", "lease", "release"},
	} {
		var struck atomic.Bool
		j.account.spoil.Store(new(func(r *http.Request) bool {
			return r.Method == http.MethodPut && r.URL.Query().Get("comp") == write.comp && r.Header.Get("X-Ms-Lease-Action") == write.action && !struck.Swap(true)
		}))
		output, err := j.run(protected(terraformApply(j, i+1)...)...)
		made, stored, locked := terraformMade(j, output), terraformStored(j), breakLease(j)
		if !struck.Load() || err != nil || len(made) != 1 || len(stored) != i+1 || locked {
			t.Errorf("%s: struck %t, made %v, stored %v, locked %t: %v\n%s", write.name, struck.Load(), made, stored, locked, err, output)
		}
	}
}

func setUpTerraform(j *job) {
	need(j.T, "terraform")
	j.env = append(j.env, "CHECKPOINT_DISABLE=1", "ARM_ACCESS_KEY="+accountKey)
	write(j.T, j.dir, "main.tf", fmt.Sprintf(terraformProject, j.account.name, containerName, terraformState, ballast()))
	j.must("terraform", "init", "-input=false", "-no-color")
	j.must(terraformApply(j, 0)...)
}

func terraformApply(j *job, resources int) []string {
	// As in CI, nothing is left of the job before.
	write(j.T, j.dir, "ledger", "")
	check(j.T, os.RemoveAll(filepath.Join(j.dir, "errored.tfstate")))
	return []string{"terraform", "apply", "-auto-approve", "-input=false", "-no-color", fmt.Sprintf("-var=resources=%d", resources)}
}

func terraformMade(j *job, _ string) []string {
	ledger, err := os.ReadFile(filepath.Join(j.dir, "ledger"))
	check(j.T, err)
	return strings.Fields(string(ledger))
}

func terraformStored(j *job) (names []string) {
	var state struct {
		Resources []struct {
			Name      string
			Instances []struct {
				Index int `json:"index_key"`
			}
		}
	}
	check(j.T, json.Unmarshal(j.account.read(j.T, terraformState), &state))
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			if resource.Name == "r" {
				names = append(names, fmt.Sprintf("r%d", instance.Index))
			}
		}
	}
	return names
}

func breakLease(j *job) bool {
	blob := j.account.direct.NewBlobClient(terraformState)
	properties, err := blob.GetProperties(j.Context(), nil)
	check(j.T, err)
	if *properties.LeaseStatus != lease.StatusTypeLocked {
		return false
	}
	client, err := lease.NewBlobClient(blob, nil)
	check(j.T, err)
	_, err = client.BreakLease(j.Context(), &lease.BlobBreakOptions{BreakPeriod: new(int32(0))})
	check(j.T, err)
	return true
}
