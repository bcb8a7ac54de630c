package bitcoin

import (
	"errors"
	"slices"
	"strings"
)

const (
	bech32Digits   = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
	bech32Residue  = 1
	bech32mResidue = 0x2bc830a3
	maxBech32      = 90
	checksumDigits = 6
)

var errUnknownAddress = errors.New("it is of no known type or network")

// AddressScript returns the output script of an address, and a label that two addresses share
// only if the same networks accept them.
func AddressScript(address string) (script []byte, network string, err error) {
	lower := strings.ToLower(address)
	if prefix, data, found := strings.Cut(lower, "1"); found && (prefix == "bc" || prefix == "tb" || prefix == "bcrt") {
		// The lengths differ if a letter beyond ASCII was lowered into it.
		if len(address) > maxBech32 || len(address) != len(lower) || address != lower && address != strings.ToUpper(lower) {
			return nil, "", errMistyped
		}
		script, err = witnessScript(prefix, data)
		return script, prefix, err
	}

	payload, err := decodeBase58(address)
	if err != nil {
		return nil, "", err
	}
	version, hash := payload[0], payload[1:]
	if network = "test"; version == 0x00 || version == 0x05 {
		network = "main"
	}
	switch {
	case len(hash) != 20:
	case version == 0x00 || version == 0x6f:
		return slices.Concat([]byte{0x76, 0xa9, 20}, hash, []byte{0x88, 0xac}), network, nil
	case version == 0x05 || version == 0xc4:
		return slices.Concat([]byte{0xa9, 20}, hash, []byte{0x87}), network, nil
	}
	return nil, "", errUnknownAddress
}

// witnessScript decodes the part of a BIP 173 or BIP 350 address after the separator.
func witnessScript(prefix, data string) ([]byte, error) {
	digits := make([]byte, len(data))
	for i := range digits {
		digit := strings.IndexByte(bech32Digits, data[i])
		if digit < 0 {
			return nil, errMistyped
		}
		digits[i] = byte(digit)
	}
	if len(digits) <= checksumDigits {
		return nil, errMistyped
	}
	version, opcode, want := digits[0], byte(0), uint32(bech32Residue)
	if version > 0 {
		opcode, want = 0x50+version, bech32mResidue
	}
	if residue(prefix, digits) != want {
		return nil, errMistyped
	}

	var program []byte
	var held, bits uint
	for _, digit := range digits[1 : len(digits)-checksumDigits] {
		if held, bits = held<<5|uint(digit), bits+5; bits >= 8 {
			bits -= 8
			program, held = append(program, byte(held>>bits)), held&(1<<bits-1)
		}
	}
	size := len(program)
	if bits >= 5 || held != 0 || version > 16 || size < 2 || size > 40 || version == 0 && size != 20 && size != 32 {
		return nil, errUnknownAddress
	}
	return append([]byte{opcode, byte(size)}, program...), nil
}

func residue(prefix string, digits []byte) uint32 {
	values := make([]byte, 2*len(prefix)+1, maxBech32+len(prefix))
	for i, c := range []byte(prefix) {
		values[i], values[len(prefix)+1+i] = c>>5, c&31
	}
	state := uint32(1)
	for _, v := range append(values, digits...) {
		top := state >> 25
		state = state&(1<<25-1)<<5 ^ uint32(v)
		for i, generator := range [...]uint32{0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3} {
			state ^= generator * (top >> i & 1)
		}
	}
	return state
}
