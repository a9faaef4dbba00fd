package dnscheck

import (
	"cmp"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

const (
	// adapterBuffer is the size that Microsoft advises for a first call of GetAdaptersAddresses.
	adapterBuffer = 15000
	// adapterTries allows for adapters that appear between two calls.
	adapterTries = 3
)

func systemHostsFile() string {
	return filepath.Join(cmp.Or(os.Getenv("SystemRoot"), `C:\Windows`), "System32", "drivers", "etc", "hosts")
}

func systemSettings() *watched[settings] {
	return &watched[settings]{load: func() (settings, bool) { return adapterSettings(), true }}
}

// adapterSettings gathers what resolv.conf holds elsewhere.
func adapterSettings() settings {
	conf := settings{ndots: defaultNdots}
	for _, domain := range strings.Split(searchList(), ",") {
		conf.addSearch(strings.TrimSpace(domain))
	}
	for adapter := adapters(); adapter != nil; adapter = adapter.Next {
		if adapter.OperStatus != windows.IfOperStatusUp {
			continue
		}
		conf.addSearch(windows.UTF16PtrToString(adapter.DnsSuffix))
		for server := adapter.FirstDnsServerAddress; server != nil; server = server.Next {
			// An adapter with no server of its own lists the obsolete fec0:0:0:ffff::1.
			if addr, ok := netip.AddrFromSlice(server.Address.IP()); ok && !siteLocal(addr) && !addr.IsLinkLocalUnicast() {
				conf.addServer(netip.AddrPortFrom(addr.Unmap(), dnsPort).String())
			}
		}
	}
	for _, path := range policyKeys {
		conf.addPolicies(path)
	}
	return conf
}

// policyKeys hold the Name Resolution Policy Table: the rules of group policy, and then local ones such as a VPN's.
var policyKeys = []string{
	`SOFTWARE\Policies\Microsoft\Windows NT\DNSClient\DnsPolicyConfig`,
	`SYSTEM\CurrentControlSet\Services\Dnscache\Parameters\DnsPolicyConfig`,
}

func (s *settings) addPolicies(path string) {
	table, err := registry.OpenKey(registry.LOCAL_MACHINE, path, registry.ENUMERATE_SUB_KEYS)
	if err != nil {
		return
	}
	defer table.Close()
	names, _ := table.ReadSubKeyNames(0)
	for _, name := range names {
		rule, err := registry.OpenKey(table, name, registry.QUERY_VALUE)
		if err != nil {
			continue
		}
		domains, _, _ := rule.GetStringsValue("Name")
		servers, _, _ := rule.GetStringValue("GenericDNSServers")
		rule.Close()
		for _, domain := range domains {
			s.addSplit(domain, strings.Split(servers, ";"))
		}
	}
}

func siteLocal(addr netip.Addr) bool { return netip.MustParsePrefix("fec0::/10").Contains(addr) }

func searchList() string {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `SYSTEM\CurrentControlSet\Services\Tcpip\Parameters`, registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer key.Close()
	list, _, _ := key.GetStringValue("SearchList")
	domain, _, _ := key.GetStringValue("Domain")
	return cmp.Or(list, domain)
}

func adapters() *windows.IpAdapterAddresses {
	const flags = windows.GAA_FLAG_SKIP_UNICAST | windows.GAA_FLAG_SKIP_ANYCAST | windows.GAA_FLAG_SKIP_MULTICAST
	size := uint32(adapterBuffer)
	for range adapterTries {
		first := (*windows.IpAdapterAddresses)(unsafe.Pointer(&make([]byte, size)[0]))
		err := windows.GetAdaptersAddresses(windows.AF_UNSPEC, flags, 0, first, &size)
		if err == nil {
			return first
		}
		if !errors.Is(err, windows.ERROR_BUFFER_OVERFLOW) {
			break
		}
	}
	return nil
}
