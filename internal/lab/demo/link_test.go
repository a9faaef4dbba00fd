package demo

import (
	"strings"
	"testing"
)

func TestLinkHealsTheDeploy(t *testing.T) {
	var out strings.Builder
	err := playAll(t.Context(), newPage(&out, Options{}), damagedDeploy())
	if text := strings.Join(strings.Fields(strings.ReplaceAll(out.String(), "│", "")), " "); err != nil || !strings.Contains(text, "damaged packets between here and the gateway") {
		t.Errorf("%v\n%s", err, &out)
	}
	t.Log(&out)
}
