package descriptor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/btcsuite/btcd/address/v2/base58"
	"github.com/btcsuite/btcd/address/v2/bech32"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/txscript/v2"
)

// btcd's DecodeAddress is not used here. It refuses future witness versions,
// reads a 20-byte version 1 program as P2WPKH, takes a hex key for an address
// and does not check the network of a segwit address. Its codecs are sound, but
// their errors quote the input.

const (
	maxAddressLength = 90
	hash160Size      = 20
)

// AddressScript returns the script that an address pays on the given network.
func AddressScript(address string, params *chaincfg.Params) ([]byte, error) {
	const longestKey = 130 // an uncompressed key in hex
	switch {
	case address == "":
		return nil, errors.New("the address is empty")
	case len(address) <= longestKey && HoldsPrivateKey(address):
		return nil, ErrPrivateKey
	case (len(address) == 66 || len(address) == longestKey) && isHex(address):
		return nil, errors.New("a hex public key is not an address; use a descriptor such as wpkh(KEY)")
	case len(address) > maxAddressLength:
		return nil, fmt.Errorf("an address has at most %d characters", maxAddressLength)
	case strings.ContainsFunc(address, unicode.IsSpace):
		return nil, errors.New("the address holds a space or a line break")
	}

	prefix, data, encoding, err := bech32.DecodeGeneric(address)
	switch {
	case err == nil && prefix != params.Bech32HRPSegwit:
		return nil, wrongNetwork(params)
	case err == nil:
		return segwitAddressScript(data, encoding)
	case !strings.HasPrefix(strings.ToLower(address), params.Bech32HRPSegwit+"1"):
		return base58AddressScript(address, params)
	case errors.As(err, new(bech32.ErrMixedCase)):
		return nil, errors.New("the address mixes upper and lower case")
	default:
		return nil, errMistypedAddress
	}
}

var errMistypedAddress = errors.New("the address is mistyped: its checksum or one of its characters is wrong")

func wrongNetwork(params *chaincfg.Params) error {
	return fmt.Errorf("the address is for another network than %s", params.Name)
}

func base58AddressScript(address string, params *chaincfg.Params) ([]byte, error) {
	hash, version, err := base58.CheckDecode(address)
	switch {
	case err != nil:
		return nil, errMistypedAddress
	case len(hash) != hash160Size:
		return nil, errors.New("the address does not hold a 20-byte hash")
	case version == params.PubKeyHashAddrID:
		return keyHashScript(hash), nil
	case version == params.ScriptHashAddrID:
		return scriptHashScript(hash), nil
	default:
		return nil, wrongNetwork(params)
	}
}

func segwitAddressScript(data []byte, encoding bech32.Version) ([]byte, error) {
	if len(data) == 0 || data[0] > 16 {
		return nil, errors.New("the address has no valid witness version")
	}
	version := data[0]
	if (version == 0) != (encoding == bech32.Version0) {
		return nil, errors.New("the address has the wrong kind of checksum: witness version 0 takes bech32, later versions bech32m")
	}
	program, err := bech32.ConvertBits(data[1:], 5, 8, false)
	if err != nil || !validProgram(version, program) {
		return nil, errors.New("the address has no valid witness program")
	}
	return witnessScript(version, program), nil
}

func validProgram(version byte, program []byte) bool {
	if version == 0 {
		return len(program) == 20 || len(program) == 32
	}
	return len(program) >= 2 && len(program) <= 40
}

// ScriptAddress returns the address of a script on the given network, or false
// if it has none, as with P2PK, bare multisig and OP_RETURN.
func ScriptAddress(script []byte, params *chaincfg.Params) (string, bool) {
	switch {
	case txscript.IsPayToPubKeyHash(script):
		return base58.CheckEncode(script[3:3+hash160Size], params.PubKeyHashAddrID), true
	case txscript.IsPayToScriptHash(script):
		return base58.CheckEncode(script[2:2+hash160Size], params.ScriptHashAddrID), true
	case len(script) < 2 || int(script[1]) != len(script)-2 || !txscript.IsSmallInt(script[0]):
		return "", false
	}
	version, program := byte(txscript.AsSmallInt(script[0])), script[2:]
	if !validProgram(version, program) {
		return "", false
	}
	data, err := bech32.ConvertBits(program, 8, 5, true)
	if err != nil {
		return "", false
	}
	encode := bech32.EncodeM
	if version == 0 {
		encode = bech32.Encode
	}
	address, err := encode(params.Bech32HRPSegwit, append([]byte{version}, data...))
	return address, err == nil
}

func keyHashScript(hash []byte) []byte {
	return slices.Concat(
		[]byte{txscript.OP_DUP, txscript.OP_HASH160, txscript.OP_DATA_20}, hash,
		[]byte{txscript.OP_EQUALVERIFY, txscript.OP_CHECKSIG})
}

func scriptHashScript(hash []byte) []byte {
	return slices.Concat([]byte{txscript.OP_HASH160, txscript.OP_DATA_20}, hash, []byte{txscript.OP_EQUAL})
}

func witnessScript(version byte, program []byte) []byte {
	if version > 0 {
		version += txscript.OP_1 - 1
	}
	return slices.Concat([]byte{version, byte(len(program))}, program)
}
