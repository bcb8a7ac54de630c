package node

import (
	"testing"

	"github.com/btcsuite/btcd/chaincfg/v2"
)

func TestTheYoungNetworksHaveSegwitFromTheStart(t *testing.T) {
	for _, params := range []*chaincfg.Params{&chaincfg.SigNetParams, customSignet([]byte{1}), &chaincfg.TestNet4Params} {
		for _, id := range []int{chaincfg.DeploymentCSV, chaincfg.DeploymentSegwit, chaincfg.DeploymentTaproot} {
			if got := ownParams(params).Deployments[id].AlwaysActiveHeight; got != 1 {
				t.Errorf("on %s, deployment %d starts at %d", params.Name, id, got)
			}
		}
	}
}
