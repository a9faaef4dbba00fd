package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var updateManual = flag.Bool("update", false, "rewrite the generated part of docs/cli.md")

func TestManualListsEveryCommandAndFlag(t *testing.T) {
	const path, marker = "../../docs/cli.md", "<!-- The rest is generated: go test ./cmd/proxy -run Manual -update -->\n"
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	manual := strings.ReplaceAll(string(data), "\r\n", "\n")
	written, _, _ := strings.Cut(manual, marker)
	root := newRootCommand()
	root.InitDefaultHelpCmd()
	want := written + marker + commandTable(root) + flagTables(root)
	if *updateManual {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(manual, want); diff != "" {
		t.Errorf("docs/cli.md is out of date; run with -update:\n%s", diff)
	}
}

func tableRow(name, meaning string) string {
	escape := strings.NewReplacer("|", `\|`).Replace
	return fmt.Sprintf("| `%s` | %s |\n", escape(name), escape(meaning))
}

func commandTable(root *cobra.Command) string {
	table := "\n## Commands\n\n| Command | What it does |\n|---|---|\n"
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			table += tableRow(strings.Replace(cmd.Use, " [flags]", "", 1), cmd.Short)
		}
	}
	return table
}

// flagTables has a table for each set of commands that share flags, the longest first.
func flagTables(root *cobra.Command) string {
	var rows []string
	owners := map[string][]string{}
	for _, cmd := range root.Commands() {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			kind, meaning := pflag.UnquoteUsage(f)
			if !slices.Contains([]string{"", "false", "0", "0s"}, f.DefValue) {
				meaning += " (default " + f.DefValue + ")"
			}
			row := tableRow(strings.TrimSpace("--"+f.Name+" "+kind), meaning)
			if owners[row] == nil {
				rows = append(rows, row)
			}
			owners[row] = append(owners[row], "`"+cmd.Name()+"`")
		})
	}
	var titles []string
	tables := map[string][]string{}
	for _, row := range rows {
		title := strings.Join(owners[row], ", ")
		if tables[title] == nil {
			titles = append(titles, title)
		}
		tables[title] = append(tables[title], row)
	}
	slices.SortStableFunc(titles, func(a, b string) int { return len(tables[b]) - len(tables[a]) })
	text := "\n## Flags\n"
	for _, title := range titles {
		text += "\n| Flag of " + title + " | Meaning |\n|---|---|\n" + strings.Join(tables[title], "")
	}
	return text
}
