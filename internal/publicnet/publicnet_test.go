package publicnet

import (
	"net/netip"
	"strings"
	"testing"
)

// These tests only classify. Nothing here is dialled.
func TestContains(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: `1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 198.20.0.0 223.255.255.255
			2606:4700::1111 2001:200::1 ::ffff:1.1.1.1 64:ff9b::1.1.1.1`,
		false: `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.0 100.127.255.255 127.0.0.1 127.255.0.1 168.63.129.16 169.254.0.1 172.16.0.0 172.31.255.255
			192.0.0.8 192.0.2.1 192.88.99.1 192.168.1.1 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
			:: ::1 ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:100.64.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b::127.0.0.1 64:ff9b:1::1.1.1.1
			100::1 2001::1 2001:db8::1 2002:a00:1:: 3fff::1 fc00::1 fd12::1 fe80::1 fe80::1%eth0 fec0::1 ff02::1 2606:4700::1111%eth0`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := Contains(netip.MustParseAddr(address)); got != want || (CheckHost(address) == nil) != want {
				t.Errorf("%s is public: %t, and as a host %v; want %t", address, got, CheckHost(address), want)
			}
		}
	}
	if Contains(netip.Addr{}) {
		t.Error("no address at all is public")
	}
}

func TestCheckHost(t *testing.T) {
	for host, private := range map[string]bool{"localhost": true, "LocalHost.": true, "a.localhost": true, "notlocalhost": false, "localhost.example": false} {
		if err := CheckHost(host); (err != nil) != private {
			t.Errorf("%s: got %v", host, err)
		}
	}
}
