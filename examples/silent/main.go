// Silent shows a wallet's silent payments (BIP 352), found in either of two ways. With "tweaks" it
// scans by itself, and the gateway learns nothing. With "scankey" the gateway scans, and so learns
// every payment, though it cannot spend one.
//
// It stores nothing, and reads the chain again from -from at each start. It does not show spends.
package main

import (
	"context"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/examples/cli"
)

// changeLabel is the label that BIP 352 keeps for a wallet's payments to itself.
const changeLabel = 0

var (
	from   = cli.Height("from", "the `height` of the first block to search")
	labels = flag.Uint("labels", 0, "the highest label that the wallet has handed out, up to 15")
)

// payment has what the wallet needs, beside its secrets, to derive the output's private key.
type payment struct {
	output   client.Outpoint
	amount   uint64
	tweak    client.PublicKey
	k        uint32
	label    uint32
	hasLabel bool
}

func (p payment) String() string {
	text := fmt.Sprintf("%d sat in %s, tweak %s, k %d", p.amount, p.output, p.tweak, p.k)
	if p.hasLabel {
		text += fmt.Sprint(", label ", p.label)
	}
	return text
}

func main() {
	cli.Main("tweaks|scankey SPEND_PUBKEY\nThe scan secret is in $SCAN_SECRET. Both are hex.", run)
}

func run(ctx context.Context, cfg client.Config) error {
	if flag.NArg() != 2 || *labels > 15 {
		return cli.ErrUsage
	}
	key, err := readKey()
	if err != nil {
		return err
	}
	c, err := client.New(cfg)
	if err != nil {
		return err
	}
	switch flag.Arg(0) {
	case "tweaks":
		return followTweaks(ctx, c, key)
	case "scankey":
		if !cli.Private(cfg) {
			return errors.New("the scan secret would be sent in plaintext: use -tls")
		}
		return followScanKey(ctx, c, key)
	}
	return cli.ErrUsage
}

func readKey() (key client.ScanKey, err error) {
	secret, err := hex.DecodeString(os.Getenv("SCAN_SECRET"))
	if err != nil || len(secret) != len(key.Secret) {
		return key, errors.New("$SCAN_SECRET must have 64 hex digits")
	}
	key.Secret = [32]byte(secret)
	if err := key.SpendKey.UnmarshalText([]byte(flag.Arg(1))); err != nil {
		return key, fmt.Errorf("the spend key: %w", err)
	}
	for label := uint32(changeLabel); label <= uint32(*labels); label++ {
		key.Labels = append(key.Labels, label)
	}
	return key, key.Validate()
}
