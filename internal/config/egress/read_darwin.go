package egress

import (
	"context"
	"os/exec"
	"time"
)

// scutilTimeout keeps a stuck configd from holding a command up.
const scutilTimeout = 3 * time.Second

// ReadSystem returns the settings of the active network. It asks scutil, since the framework needs cgo.
func ReadSystem() System {
	ctx, cancel := context.WithTimeout(context.Background(), scutilTimeout)
	defer cancel()
	// Where it cannot read them, as in a sandbox, neither can the command.
	text, _ := exec.CommandContext(ctx, "/usr/sbin/scutil", "--proxy").Output()
	return fromScutil(string(text))
}
