//go:build !windows && !darwin

package dnscheck

func systemHostsFile() string { return "/etc/hosts" }

func systemSettings() *watched[settings] { return watchResolvConf("/etc/resolv.conf") }
