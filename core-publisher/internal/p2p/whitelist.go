package p2p

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/satcast/satcast/core-publisher/internal/p2p/banlist"
)

// whitelist is the subnets whose peers have Core's noban permission, by the kind of connection.
type whitelist map[Kind][]netip.Prefix

// parseWhitelist reads entries as Core does. A bare subnet implies noban, and one with no direction
// is for inbound peers. "out" covers only peers that were added by hand.
func parseWhitelist(entries []string) (whitelist, error) {
	w := whitelist{}
	for _, entry := range entries {
		permissions, address, ok := strings.Cut(entry, "@")
		if !ok {
			permissions, address = "noban", entry
		}
		flags := strings.Split(permissions, ",")
		in, out := slices.Contains(flags, "in"), slices.Contains(flags, "out")
		flags = slices.DeleteFunc(flags, func(flag string) bool { return flag == "in" || flag == "out" })
		if !slices.Equal(flags, []string{"noban"}) {
			return nil, fmt.Errorf("%.100q: the only permission is noban, with in or out if need be", entry)
		}
		subnet, err := banlist.ParseSubnet(address)
		if err != nil {
			return nil, fmt.Errorf("%.100q is not IP or IP/BITS", address)
		}
		if in || !out {
			w[Inbound] = append(w[Inbound], subnet)
		}
		if out {
			w[Manual] = append(w[Manual], subnet)
		}
	}
	return w, nil
}

func (w whitelist) has(kind Kind, ip netip.Addr) bool {
	return slices.ContainsFunc(w[kind], func(subnet netip.Prefix) bool { return subnet.Contains(ip) })
}
