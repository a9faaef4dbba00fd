package demo

import (
	"context"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.uber.org/goleak"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestDemoTellsItsStoryInOrder(t *testing.T) {
	// A dead proxy in the environment must make no difference, and nothing may be written.
	home := t.TempDir()
	for name, value := range map[string]string{"HTTPS_PROXY": "http://127.0.0.1:1", "NO_PROXY": "*", "HOME": home, "XDG_STATE_HOME": home, "TMPDIR": home} {
		t.Setenv(name, value)
	}
	var out strings.Builder
	if err := Run(t.Context(), &out, Options{Width: 80}); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	rest := strings.Join(strings.Fields(strings.ReplaceAll(out.String(), "│", "")), " ")
	for _, want := range []string{
		"1. ", "x509: certificate is valid for 102 names", "every byte is right", "HEALED", "Key Vault",
		"2. ", "local error: tls: bad record MAC", "local error: tls: bad record MAC", "bad_record_mac", "every byte is right", "HEALED",
		"3. ", "local error: tls: bad record MAC", "sum is right", "HEALED dev.azure.com",
		"4. ", "its state was not saved", "--intercept deploy", "no lease is left", "HEALED " + blobHost,
		"5. ", "once, and every byte is right", "damaged packets between here and the gateway",
		"6. ", "password changed", "The credential changed for " + registryHost,
	} {
		var ok bool
		if _, rest, ok = strings.Cut(rest, want); !ok {
			t.Fatalf("%q is missing, or out of place:\n%s", want, &out)
		}
	}
	for line := range strings.SplitSeq(out.String(), "\n") {
		if utf8.RuneCountInString(line) > 80 || strings.Contains(line, "\x1b") {
			t.Errorf("too wide, or coloured: %q", line)
		}
	}
	if written, _ := os.ReadDir(home); len(written) > 0 {
		t.Errorf("it wrote %v", written)
	}
}

func TestIncidentThatGoesWrongFailsTheDemo(t *testing.T) {
	// The direct client was made before this root, and so trusts no server.
	spoiled := func(i incident) incident {
		play := i.play
		i.play = func(ctx context.Context, s *scene) error {
			s.Root = lab.NewAuthority("Another Root")
			return play(ctx, s)
		}
		return i
	}
	var out strings.Builder
	err := playAll(t.Context(), newPage(&out, Options{}), spoiled(damagedDownload()), wrongCertificate(), spoiled(rotatedToken()))
	if err == nil || !strings.Contains(err.Error(), "2 of 3") || strings.Contains(out.String(), "Now try") {
		t.Errorf("%v\n%s", err, &out)
	}
}

func TestClosedOutputEndsTheDemo(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	if err := Run(t.Context(), writer, Options{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestFoldHangsUnderTheLabelWhateverTheColour(t *testing.T) {
	want := []string{"  Next    correct the", "          record", "          a.very.long.name.test"}
	for _, color := range []bool{false, true} {
		p := newPage(io.Discard, Options{Color: color})
		got := p.fold("  "+p.paint(words.Faint, "Next   ")+" correct the record  a.very.long.name.test", 21)
		for i := range got {
			got[i] = regexp.MustCompile("\x1b.*?m").ReplaceAllString(got[i], "")
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q", got)
		}
	}
}
