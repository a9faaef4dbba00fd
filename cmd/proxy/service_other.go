//go:build !windows

package main

import "context"

// supervised just executes, since a supervisor here speaks through signals.
func supervised(args []string, execute func(context.Context, []string) int) int {
	return execute(context.Background(), args)
}
