package kube

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Rule is one of a NetworkPolicy's. An empty list of peers or ports means all.
type Rule struct {
	From, To []Peer
	Ports    []struct {
		Port     int
		Protocol string
	}
}

// Peer is one end of a connection.
type Peer struct {
	PodSelector, NamespaceSelector *Selector
	IPBlock                        *struct{ CIDR string }
}

// Flows lists what the NetworkPolicies allow a workload's pods, sorted, as "in PORT PEER" and
// "out PORT PEER". Peers in the release are named by component.
func (all Objects) Flows(workload Object) []string {
	var flows, limited []string
	for _, policy := range all.OfKind("NetworkPolicy") {
		if spec := policy.Spec; spec.PodSelector.Matches(workload.Spec.Template.Metadata.Labels) {
			limited = append(limited, spec.PolicyTypes...)
			flows = slices.Concat(flows, all.flows("in", spec.Ingress), all.flows("out", spec.Egress))
		}
	}
	for policyType, direction := range map[string]string{"Ingress": "in", "Egress": "out"} {
		if !slices.Contains(limited, policyType) {
			flows = append(flows, all.flows(direction, []Rule{{}})...)
		}
	}
	slices.Sort(flows)
	return flows
}

func (all Objects) flows(direction string, rules []Rule) []string {
	var flows []string
	for _, rule := range rules {
		ports := []string{"all"}
		if len(rule.Ports) > 0 {
			ports = nil
		}
		for _, p := range rule.Ports {
			number := "all"
			if p.Port != 0 {
				number = fmt.Sprint(p.Port)
			}
			ports = append(ports, number+"/"+cmp.Or(p.Protocol, "TCP"))
		}
		for _, port := range ports {
			for _, peer := range all.peers(slices.Concat(rule.From, rule.To)) {
				flows = append(flows, direction+" "+port+" "+peer)
			}
		}
	}
	return flows
}

func (all Objects) peers(peers []Peer) []string {
	if len(peers) == 0 {
		return []string{"anywhere"}
	}
	var names []string
	for _, peer := range peers {
		switch {
		case peer.IPBlock != nil:
			names = append(names, peer.IPBlock.CIDR)
		case peer.NamespaceSelector != nil:
			labels := slices.Sorted(maps.Values(*peer.NamespaceSelector))
			names = append(names, "namespace:"+cmp.Or(strings.Join(labels, ","), "any"))
		default:
			names = append(names, all.Selected(*peer.PodSelector)...)
		}
	}
	return names
}
