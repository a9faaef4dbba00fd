package child

import (
	"strings"
	"testing"
)

func TestBatchCommandLine(t *testing.T) {
	for _, c := range []struct {
		args    []string
		want    string
		refused string
	}{
		{args: []string{"login", "--identity", `C:\dir\`}, want: `login --identity C:\dir\`},
		{args: []string{"https://x.test/?a=1&b=2", ""}, want: `"https://x.test/?a=1&b=2" ""`},
		{args: []string{`C:\my dir\`, "a,b"}, want: `"C:\my dir\\" "a,b"`},
		{args: []string{`{"a": "b"}`, "x|y"}, want: `"{\"a\": \"b\"}" "x|y"`},
		{args: []string{"%SECRET%"}, refused: "argument 1 has a %"},
		{args: []string{"ok", `{"a": "SECRET&c"}`}, refused: "argument 2 has &"},
		{args: []string{`SECRET"`, "a>b"}, refused: "argument 2 has >"},
		{args: []string{`SECRET"`}, refused: "no partner"},
		{args: []string{"SECRET\ncalc"}, refused: "line break"},
		{args: []string{strings.Repeat("SECRET", 2000)}, refused: "longer than"},
	} {
		line, err := batchCommandLine(`C:\a & b\az.cmd`, c.args)
		switch {
		case c.refused == "" && !strings.HasSuffix(line, `/c ""C:\a & b\az.cmd" `+c.want+`"`):
			t.Errorf("%q: %s, %v", c.args, line, err)
		case c.refused != "" && (err == nil || !strings.Contains(err.Error(), c.refused) || strings.Contains(err.Error(), "SECRET")):
			t.Errorf("%.40q: %v, want %q", c.args, err, c.refused)
		}
	}
}

// Whatever the arguments, cmd sees no operator and no variable of the user's.
func FuzzBatchCommandLine(f *testing.F) {
	f.Add(`"&calc&"`, "%COMSPEC%")
	f.Add(`a\"`, `"(b)`)
	f.Fuzz(func(t *testing.T, first, second string) {
		line, err := batchCommandLine("s.cmd", []string{first, second})
		if err != nil {
			return
		}
		_, command, _ := strings.Cut(strings.TrimSuffix(line, `"`), `/c "`)
		for i, part := range strings.Split(command, `"`) {
			if strings.ContainsAny(part, "%\r\n") || i%2 == 0 && strings.ContainsAny(part, cmdOperators) {
				t.Errorf("cmd would act on %q in %s", part, line)
			}
		}
	})
}
