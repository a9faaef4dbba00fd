//go:build !windows

package dnscheck

func systemHostsFile() string { return "/etc/hosts" }

func systemSettings() *watched[settings] { return watchFile("/etc/resolv.conf", parseResolvConf) }
