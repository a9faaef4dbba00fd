package statefile

// CheckPrivate does not read the access lists of Windows, where the default folder is the user's own.
func CheckPrivate(string) error { return nil }
