package chain

import (
	"fmt"
	"math/big"
)

// Work is a chain's proof of work. It is rounded, but a block adds far more than that takes away.
type Work float64

// WorkOf rounds a node's figure.
func WorkOf(exact *big.Int) Work {
	rounded, _ := exact.Float64()
	return Work(rounded)
}

// UnmarshalText reads hex, as Core writes it.
func (w *Work) UnmarshalText(text []byte) error {
	exact, ok := new(big.Int).SetString(string(text), 16)
	if !ok {
		return fmt.Errorf("%.80q is no chain work", text)
	}
	*w = WorkOf(exact)
	return nil
}
