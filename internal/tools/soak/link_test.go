package main

import (
	"strings"
	"testing"
)

func TestShortSoakOfTheLink(t *testing.T) {
	var out strings.Builder
	if err := soakLink(&out, 50, 1); err != nil || !strings.Contains(out.String(), "healed") {
		t.Errorf("%v\n%s", err, &out)
	}
}
