package node

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/big"
	"strings"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
)

// Rules is what a network's consensus needs beyond btcd's parameters. The zero value is regtest's.
type Rules struct {
	// Challenge is the script that each block of a signet must satisfy. Other networks have none.
	Challenge []byte
	// MinimumWork is the least that the real chain is known to have. Nil is zero.
	MinimumWork *big.Int
	// AssumeValid is the default of --assumevalid. Zero is none.
	AssumeValid chainhash.Hash
	// Exceptions are the blocks whose scripts break a rule that every other block keeps.
	Exceptions []chainhash.Hash
}

// builtIn holds Bitcoin Core's values.
var builtIn = map[chain.Network]Rules{
	chain.Mainnet: {
		MinimumWork: must(parseWork("1128750f82f4c366153a3a030")),
		AssumeValid: blockHash("00000000000000000000ccebd6d74d9194d8dcdc1d177c478e094bfad51ba5ac"), // 938,343
		Exceptions: []chainhash.Hash{
			blockHash("00000000000002dc756eebf4f49723ed8d30cc28a5f108eb94b1ba88ac4f9c22"), // P2SH
			blockHash("0000000000000000000f14c35b2d841e986ab5441de8c585d5ffe55ea1e395ad"), // taproot
		},
	},
	chain.Testnet3: {
		MinimumWork: must(parseWork("17dde1c649f3708d14b6")),
		AssumeValid: blockHash("000000007a61e4230b28ac5cb6b5e5a0130de37ac1faf2f8987d2fa6505b67f4"),                   // 4,842,348
		Exceptions:  []chainhash.Hash{blockHash("00000000dd30457c001f4095d208cc1296b0eed002427aa599874af7a432b105")}, // P2SH
	},
	chain.Testnet4: {
		MinimumWork: must(parseWork("9a0fe15d0177d086304")),
		AssumeValid: blockHash("0000000002368b1e4ee27e2e85676ae6f9f9e69579b29093e9a82c170bf7cf8a"), // 123,613
	},
	chain.Signet: {
		Challenge:   chaincfg.DefaultSignetChallenge,
		MinimumWork: must(parseWork("b463ea0a4b8")),
		AssumeValid: blockHash("00000008414aab61092ef93f1aacc54cf9e9f16af29ddad493b908a01ff5c329"), // 293,175
	},
}

func blockHash(text string) chainhash.Hash { return *must(chainhash.NewHashFromStr(text)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err) // a constant is mistyped
	}
	return value
}

// RuleOptions are the flags that change a network's rules.
type RuleOptions struct {
	SignetChallenge  string `name:"signetchallenge" placeholder:"HEX" help:"Run the signet whose blocks satisfy this script (default: the public signet)."`
	MinimumChainWork string `name:"minimumchainwork" placeholder:"HEX" help:"Fetch no chain with less work than this (default: built in for each network)."`
}

// Resolve returns a network's parameters and rules, as the options change them.
func (o RuleOptions) Resolve(network chain.Network) (*chaincfg.Params, Rules, error) {
	params, err := network.Params()
	if err != nil {
		return nil, Rules{}, err
	}
	rules := builtIn[network]
	if o.SignetChallenge != "" {
		if network != chain.Signet {
			return nil, Rules{}, errors.New("--signetchallenge needs --network signet")
		}
		challenge, err := hex.DecodeString(o.SignetChallenge)
		if err != nil {
			return nil, Rules{}, fmt.Errorf("--signetchallenge: %.100q is not a script in hex", o.SignetChallenge)
		}
		params, rules = customSignet(challenge), Rules{Challenge: challenge}
	}
	if o.MinimumChainWork != "" {
		if rules.MinimumWork, err = parseWork(o.MinimumChainWork); err != nil {
			return nil, Rules{}, fmt.Errorf("--minimumchainwork: %w", err)
		}
	}
	return params, rules, nil
}

// customSignet derives the magic itself, since btcd's is wrong for a challenge of over 252 bytes.
func customSignet(challenge []byte) *chaincfg.Params {
	params := chaincfg.CustomSignetParams(challenge, nil)
	hash := chainhash.DoubleHashRaw(func(w io.Writer) error { return wire.WriteVarBytes(w, 0, challenge) })
	params.Net = wire.BitcoinNet(binary.LittleEndian.Uint32(hash[:]))
	return &params
}

func parseWork(text string) (*big.Int, error) {
	digits := strings.TrimPrefix(text, "0x")
	work, ok := new(big.Int).SetString(digits, 16)
	if !ok || len(digits) > 64 || strings.ContainsAny(digits, "+-") {
		return nil, fmt.Errorf("%.100q is not a number of up to 64 hex digits", text)
	}
	return work, nil
}

// Enough reports whether a chain with this much work may be the real one.
func (r Rules) Enough(work *big.Int) bool {
	return r.MinimumWork == nil || work.Cmp(r.MinimumWork) >= 0
}

// Rules returns the network's rules, which callers must not change.
func (n *Node) Rules() Rules { return n.cfg.Rules }

// HasMinimumWork reports whether the tip has the network's minimum of work. It takes no lock.
func (n *Node) HasMinimumWork() bool { return n.enoughWork.Load() }

// show makes the working chain the one that readers see.
func (n *Node) show() error {
	tip, err := getRow(n.store.View, n.working.tip().Hash)
	if err != nil {
		return err
	}
	n.enoughWork.Store(n.cfg.Rules.Enough(tip.work))
	n.active.Store(new(n.working))
	return nil
}
