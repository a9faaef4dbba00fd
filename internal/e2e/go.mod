module github.com/tlsmedic/tlsmedic/internal/e2e

go 1.26.0

require github.com/tlsmedic/tlsmedic v0.0.0

replace github.com/tlsmedic/tlsmedic => ../..
