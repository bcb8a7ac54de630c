package regtest

import (
	"crypto/rand"
	"crypto/sha256"

	"github.com/btcsuite/btcd/address/v2"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/txscript/v2"

	"github.com/satcast/satcast/internal/chain"
)

// Address is a P2WSH address that anyone can spend. Only a nonce tells one from another.
type Address struct {
	nonce [8]byte
}

// NewAddress returns an address that has never been used.
func NewAddress() Address { return NamedAddress(rand.Text()) }

// NamedAddress returns the same address whenever it is given the same name.
func NamedAddress(name string) Address {
	sum := sha256.Sum256([]byte(name))
	return Address{nonce: [8]byte(sum[:8])}
}

func (a Address) witnessScript() []byte {
	script := append([]byte{txscript.OP_DATA_8}, a.nonce[:]...)
	return append(script, txscript.OP_DROP, txscript.OP_TRUE)
}

// Script returns the output script that pays the address.
func (a Address) Script() []byte {
	program := sha256.Sum256(a.witnessScript())
	return append([]byte{txscript.OP_0, txscript.OP_DATA_32}, program[:]...)
}

// ScriptHash returns the key by which a client watches the address.
func (a Address) ScriptHash() chain.ScriptHash { return chain.HashScript(a.Script()) }

// String returns the address in bech32.
func (a Address) String() string {
	encoded, err := address.NewAddressWitnessScriptHash(a.Script()[2:], &chaincfg.RegressionNetParams)
	if err != nil {
		panic(err) // Only a program of the wrong length is refused.
	}
	return encoded.EncodeAddress()
}
