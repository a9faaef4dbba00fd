package words

// This file colours text for a terminal.

// A Style is a parameter of ECMA-48's "select graphic rendition" (section 8.3.117).
type Style string

// The styles.
const (
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "1;31"
	Green  Style = "1;32"
	Yellow Style = "1;33"
)

// Paint returns text in the style if color is set, and else as it is.
func (s Style) Paint(color bool, text string) string {
	if !color || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}
