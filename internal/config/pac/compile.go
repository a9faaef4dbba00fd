package pac

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

// sizeLimit is the one that Chromium has.
const sizeLimit = 1 << 20

// htmlComment starts a line that browsers skip (ECMAScript, annex B.1.1), and that goja would not.
var htmlComment = regexp.MustCompile(`(?m)^[ \t]*(<!--|-->)`)

func compile(data []byte, network Network) (*script, error) {
	if len(data) > sizeLimit {
		return nil, errTooLarge
	}
	// Old files have comments, and no-break spaces, in a legacy code page.
	text := strings.ToValidUTF8(textfile.Decode(data), " ")
	program, err := parse(htmlComment.ReplaceAllString(text, "//"))
	switch {
	case err == nil:
		return newScript(program, network), nil
	case strings.HasPrefix(strings.TrimSpace(text), "<"):
		return nil, errWebPage
	}
	return nil, err
}

func parse(text string) (*goja.Program, error) {
	tree, err := parser.ParseFile(nil, "", text, 0, parser.WithDisableSourceMaps)
	if list, ok := errors.AsType[parser.ErrorList](err); ok && len(list) > 0 {
		return nil, fmt.Errorf("has a syntax error on line %d: %s", list[0].File.Position(list[0].Offset).Line, list[0].Message)
	}
	var program *goja.Program
	if err == nil {
		program, err = goja.CompileAST(tree, false)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("is not valid JavaScript: %w", err)
	case !strings.Contains(text, "FindProxyForURL"):
		return nil, errNoEntry
	}
	return program, nil
}
