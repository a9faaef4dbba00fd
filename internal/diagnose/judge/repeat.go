package judge

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/catalog"
)

// safeCommands only read, so that running one again repeats no effect. Each has the words
// that must follow its options, and then the options that would make it write.
var safeCommands = map[string]struct{ starts, unless string }{
	"terraform|tofu|terragrunt": {"init|get|validate|providers|plan|output|show", "-(migrate-state|force-copy)"},
	"pulumi":                    {"install|preview|plugin install", ""},
	"git":                       {"clone|fetch|ls-remote|submodule update|lfs (fetch|pull)", ""},
	"helm":                      {"pull|template|repo (add|update)|dep(endency)? (build|update)", ""},
	"npm|pnpm|yarn|composer":    {"ci|install|i|add", ""},
	`pip3?|uv`:                  {"install|download|sync|pip install", ""},
	"go":                        {"mod|get|build|install", ""},
	"cargo":                     {"fetch|build|install", ""},
	"docker|podman":             {"pull", ""},
	"mvnw?":                     {`(clean )?(dependency:\S+|validate|compile|test|package|verify|install)`, `deploy|release:`},
	"gradlew?":                  {"(clean )?(dependencies|assemble|build|test)", "publish"},
	"curl":                      {"", `-[a-zA-Z]*[dFTXK]|--(data|form|json|upload-file|request|config)`},
	"wget":                      {"", `--(post|method|body)`},
}

// repeatable reports whether a command is known to be safe to repeat. A script may do anything.
func repeatable(args []string) bool {
	if len(args) == 0 {
		return false
	}
	words := slices.DeleteFunc(slices.Clone(args[1:]), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	for programs, safe := range safeCommands {
		if regexp.MustCompile(`^(` + programs + `)$`).MatchString(config.ProgramOf(args[0])) {
			writes := safe.unless != "" && slices.ContainsFunc(args[1:], regexp.MustCompile(`^(`+safe.unless+`)`).MatchString)
			return !writes && (safe.starts == "" || regexp.MustCompile(`^(`+safe.starts+`)( |$)`).MatchString(strings.Join(words, " ")))
		}
	}
	return false
}

// A recovery is what must be done about a deploy's state before anything else.
type recovery struct {
	advice, command string
	forbidsRerun    bool
}

// plainPath may stand in a command unquoted.
var plainPath = regexp.MustCompile(`^[\w./][\w./-]*$`)

// recoveryFor goes by the tools' own signs. Without one, it can only say how to look.
func recoveryFor(try *Try, flags Flags) recovery {
	tool := deployToolOf(try, flags)
	terraform := map[bool]string{true: "tofu", false: "terraform"}[tool == "tofu"]
	const unlock = " Once you are sure that no other run holds it, release it"

	switch {
	case !try.failed():
	case try.ErroredState != "" || try.said(catalog.StateLost):
		if dir := filepath.ToSlash(filepath.Dir(cmp.Or(try.ErroredState, "."))); dir != "." && plainPath.MatchString(dir) {
			terraform += " -chdir=" + dir
		}
		advice := "The state was not saved, and another apply would fork it. Do not run the command again. Keep errored.tfstate, which a CI job deletes at its end, and push it"
		if try.said(catalog.LockLeft) {
			advice += `, after "force-unlock" with the lock's ID from the error above`
		}
		return recovery{advice, terraform + " state push errored.tfstate", true}
	case try.said(catalog.LockLeft):
		return recovery{"The state's lock may be held, so the command is not to be run again yet." + unlock + ", with its ID from the error above", terraform + " force-unlock LOCK_ID", true}
	case try.said(catalog.UpdateLeft):
		return recovery{"The stack may be locked, or have pending operations, so the command is not to be run again yet." + unlock + ", and let Pulumi see what exists", "pulumi cancel && pulumi refresh", true}
	case tool == "" || repeatable(flags.Args) || !slices.ContainsFunc(try.Faults, mayHaveWritten):
	case tool == "pulumi":
		return recovery{advice: "A lock or pending operations may be left. This says so, and changes nothing", command: "pulumi refresh --preview-only"}
	default:
		return recovery{advice: "The state's lock may be left. This says so, with the lock's ID, and changes nothing", command: terraform + " plan -refresh=false"}
	}
	return recovery{}
}

// mayHaveWritten reports whether a request that may have taken effect was left with no reply.
func mayHaveWritten(f inspect.Fault) bool {
	return reached(f) && slices.Contains([]inspect.Obstacle{inspect.ObstacleEffect, inspect.ObstacleConditional, inspect.ObstacleTunnel}, f.Evidence.Obstacle)
}

// deployToolOf returns "terraform", "tofu" or "pulumi" if the command is one, or has started one.
func deployToolOf(try *Try, flags Flags) string {
	programs := try.Programs
	if len(flags.Args) > 0 {
		programs = append([]string{config.ProgramOf(flags.Args[0])}, programs...)
	}
	for _, program := range programs {
		if config.IsDeployTool(program) {
			return strings.FieldsFunc(program, func(r rune) bool { return !unicode.IsLetter(r) })[0]
		}
	}
	return ""
}
