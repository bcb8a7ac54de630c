package node

import "github.com/btcsuite/btcd/chaincfg/v2"

// ownParams copies params, because btcd ties each deployment in them to the chain that it opens.
func ownParams(params *chaincfg.Params) *chaincfg.Params {
	own := *params
	for i := range own.Deployments {
		d := &own.Deployments[i]
		if starter, ok := d.DeploymentStarter.(*chaincfg.MedianTimeDeploymentStarter); ok {
			d.DeploymentStarter = chaincfg.NewMedianTimeDeploymentStarter(starter.StartTime())
		}
		if ender, ok := d.DeploymentEnder.(*chaincfg.MedianTimeDeploymentEnder); ok {
			d.DeploymentEnder = chaincfg.NewMedianTimeDeploymentEnder(ender.EndTime())
		}
	}
	// As in Core, taproot applies wherever segwit does. Rules.Exceptions has the one block that breaks it.
	own.Deployments[chaincfg.DeploymentTaproot].AlwaysActiveHeight = 1
	if own.Name == chaincfg.SigNetParams.Name {
		// Signet has these from its first block. btcd waits for a vote, and checks no witness till then.
		for _, id := range []int{chaincfg.DeploymentCSV, chaincfg.DeploymentSegwit} {
			own.Deployments[id].AlwaysActiveHeight = 1
		}
	}
	return &own
}

// Params returns the network's consensus parameters, which callers must not change.
func (n *Node) Params() *chaincfg.Params { return n.cfg.Params }
