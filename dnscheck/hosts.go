package dnscheck

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/tlsmedic/tlsmedic/internal/hostname"
)

// A hostsTable holds a hosts file by name.
type hostsTable map[string]hostsEntry

// A hostsEntry holds a name's addresses in the file's order, and the line of each.
type hostsEntry struct {
	addresses []netip.Addr
	lines     []int
}

// parseHosts reads the format of hosts(5). Like the system, it skips what it cannot understand.
func parseHosts(text string) hostsTable {
	table, number := hostsTable{}, 0
	for line := range strings.Lines(text) {
		number++
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		address, err := hostname.Normalize(fields[0])
		if err != nil {
			continue
		}
		if addr, ok := literal(address); ok {
			for _, name := range fields[1:] {
				table.add(name, addr, number)
			}
		}
	}
	return table
}

func (t hostsTable) add(name string, addr netip.Addr, line int) {
	name, err := hostname.Normalize(name)
	entry := t[name]
	if err != nil || len(entry.addresses) == addressLimit || slices.Contains(entry.addresses, addr) {
		return
	}
	// Cloned, or one short name would keep the whole file in memory.
	t[strings.Clone(name)] = hostsEntry{slices.Clip(append(entry.addresses, addr)), append(entry.lines, line)}
}
