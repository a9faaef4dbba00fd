// Package certstore reads and changes the certificate stores of Windows. Elsewhere it is empty.
package certstore
