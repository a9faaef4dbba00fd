//go:build !windows && !darwin

package system

// Read returns no proxy: here the environment is the only setting.
func Read() Settings { return Settings{} }
