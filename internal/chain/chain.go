// Package chain holds the Bitcoin vocabulary that every role shares.
package chain

import (
	"crypto/sha256"
	"fmt"

	"github.com/btcsuite/btcd/chainhash/v2"
)

// BlockRef names a block on any branch.
type BlockRef struct {
	Hash   chainhash.Hash
	Height uint32
}

func (b BlockRef) String() string { return fmt.Sprintf("%s (height %d)", b.Hash, b.Height) }

// ScriptHash is SHA-256 of an output script. Unlike Electrum's, it is never reversed.
type ScriptHash [sha256.Size]byte

// HashScript returns the ScriptHash of an output script.
func HashScript(script []byte) ScriptHash { return sha256.Sum256(script) }
