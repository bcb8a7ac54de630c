package rpc

import (
	"fmt"
	"math/big"
	"regexp"

	"github.com/btcsuite/btcd/btcutil/v2"
)

// Amount is a number of satoshis, which JSON shows as bitcoins with eight decimals.
type Amount int64

// MarshalJSON implements json.Marshaler.
func (a Amount) MarshalJSON() ([]byte, error) {
	sign, size := "", uint64(a)
	if a < 0 {
		sign, size = "-", -size
	}
	return fmt.Appendf(nil, "%s%d.%08d", sign, size/btcutil.SatoshiPerBitcoin, size%btcutil.SatoshiPerBitcoin), nil
}

// UnmarshalJSON implements json.Unmarshaler, without passing through a float.
func (a *Amount) UnmarshalJSON(text []byte) error {
	amount, err := parseAmount(string(text))
	if err != nil {
		return fmt.Errorf("%.40s is not an amount of bitcoins", text)
	}
	*a = amount
	return nil
}

// decimal bounds the digits and the exponent, and with them the cost of exact arithmetic.
var decimal = regexp.MustCompile(`^-?\d{1,30}(\.\d{1,30})?([eE][-+]?\d{1,2})?$`)

func parseAmount(text string) (Amount, *Error) {
	if !decimal.MatchString(text) {
		return 0, Errorf(CodeType, "Invalid amount")
	}
	sats, _ := new(big.Rat).SetString(text) // it takes all that decimal matches
	switch sats.Mul(sats, big.NewRat(btcutil.SatoshiPerBitcoin, 1)); {
	case !sats.IsInt():
		return 0, Errorf(CodeType, "Invalid amount")
	case sats.Sign() < 0 || sats.Cmp(big.NewRat(btcutil.MaxSatoshi, 1)) > 0:
		return 0, Errorf(CodeType, "Amount out of range")
	}
	return Amount(sats.Num().Int64()), nil
}
