package dnscheck

import (
	"context"
	"os/exec"
	"time"
)

func systemHostsFile() string { return "/etc/hosts" }

// systemSettings asks scutil, since resolv.conf shows neither a VPN's resolvers nor those of /etc/resolver.
func systemSettings() *watched[settings] {
	return &watched[settings]{load: func() (settings, bool) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		out, _ := exec.CommandContext(ctx, "/usr/sbin/scutil", "--dns").Output() // With no output there are no servers, and so no trace.
		return parseScutil(string(out)), true
	}}
}
