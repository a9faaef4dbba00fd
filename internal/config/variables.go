package config

// The variables that stand in for no flag.
const (
	// DisableVariable takes tlsmedic out of a pipeline without editing it.
	DisableVariable = "TLSMEDIC_DISABLE"
	// KeyVariable may hold the key of credential fingerprints.
	KeyVariable = "TLSMEDIC_FINGERPRINT_KEY"
)
