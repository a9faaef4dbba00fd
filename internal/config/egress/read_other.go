//go:build !windows && !darwin

package egress

// ReadSystem returns no proxy: here the environment is the only setting.
func ReadSystem() System { return System{} }
