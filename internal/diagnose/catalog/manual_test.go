package catalog

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tlsmedic/tlsmedic/inspect"
)

// generated matches the part of a kind's section between its heading and what is written by hand.
var generated = regexp.MustCompile(`(?m)^## (\w+)\n\n(> .*\n\n)?(Causes: .*\n\n)?`)

func TestManualQuotesTheCatalogue(t *testing.T) {
	const path = "../../../docs/findings.md"
	manual := read(t, path)
	want := generated.ReplaceAllStringFunc(manual, func(old string) string {
		if kind := inspect.Kind(generated.FindStringSubmatch(old)[1]); slices.Contains(inspect.Kinds(), kind) {
			return sectionHead(kind)
		}
		return old
	})
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(manual, want); diff != "" {
		t.Errorf("docs/findings.md is out of date; run with -update:\n%s", diff)
	}
}

// sectionHead has a kind's heading, the summary of its first example, and its causes.
func sectionHead(kind inspect.Kind) string {
	var sample string
	var causes []string
	note := func(of inspect.Kind, cause inspect.Cause) {
		if of == kind && cause != "" {
			causes = append(causes, "`"+string(cause)+"`")
		}
	}
	for _, e := range examples() {
		if sample == "" && e.finding.Kind == kind {
			sample = describe(e.finding).Summary
		}
		note(e.finding.Kind, e.finding.Evidence.Cause)
	}
	for _, r := range rows {
		note(r.kind, r.cause)
	}
	head := "## " + string(kind) + "\n\n> " + sample + "\n\n"
	if slices.Sort(causes); causes != nil {
		head += "Causes: " + strings.Join(slices.Compact(causes), ", ") + ".\n\n"
	}
	return head
}

func TestManualCoversEveryKindAndField(t *testing.T) {
	manual := read(t, "../../../docs/findings.md")
	for _, kind := range inspect.Kinds() {
		_, section, _ := strings.Cut(manual, "\n## "+string(kind)+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		if !strings.Contains(section, "**How sure:**") || !strings.Contains(section, "**To mend it:**") {
			t.Errorf("docs/findings.md needs a section %q that says how sure it is and how to mend it", "## "+kind)
		}
	}
	var words []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[inspect.Evidence]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			words = append(words, name)
		}
	}
	for _, typeName := range []string{"Cause", "Reason", "Remedy", "Obstacle", "Undecrypted", "Source"} {
		words = append(words, declared(t, typeName)...)
	}
	for _, word := range words {
		if !strings.Contains(manual, "`"+word+"`") {
			t.Errorf("docs/findings.md does not mention `%s`", word)
		}
	}
}
