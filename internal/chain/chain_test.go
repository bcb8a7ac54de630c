package chain

import (
	"encoding/hex"
	"strings"
	"testing"
)

func TestEachNetworkHasItsGenesis(t *testing.T) {
	for network, genesis := range map[Network]string{
		Mainnet:  "000000000019d6689c085ae165831e934ff763ae46a2a6c172b3f1b60a8ce26f",
		Testnet3: "000000000933ea01ad0ee984209779baaec3ced90fa3f408719526f8d77f4943",
		Testnet4: "00000000da84f2bafbbc53dee25a72ae507ff4914b867c565be350b0da8bf043",
		Signet:   "00000008819873e925422c1ff0f99f7cc9bbb232af63a077a480a3633bee1ef6",
		Regtest:  "0f9188f13cb7b2c71f2a335e3a4fc328bf5beb436012afca590b1a11466e2206",
	} {
		params, err := network.Params()
		if err != nil {
			t.Fatal(err)
		}
		if got := params.GenesisHash.String(); got != genesis {
			t.Errorf("%s starts at %s", network, got)
		}
	}
	if _, err := Network("testnet").Params(); err == nil || !strings.Contains(err.Error(), `"testnet"`) {
		t.Errorf("an unknown network gave %v", err)
	}
}

func TestScriptHashIsNotReversed(t *testing.T) {
	got := HashScript(nil)
	if hex.EncodeToString(got[:]) != "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855" {
		t.Errorf("the empty script hashes to %x", got)
	}
}
