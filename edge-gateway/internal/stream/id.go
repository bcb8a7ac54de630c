package stream

import (
	"errors"
	"fmt"
	"strconv"
)

// ID names a stream in its region. It is random.
type ID uint64

func (id ID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// ParseID reads what String gives.
func ParseID(text string) (ID, error) {
	id, err := strconv.ParseUint(text, 16, 64)
	if err != nil || len(text) != len(ID(0).String()) {
		return 0, errors.New("a stream's id is 16 hex digits")
	}
	return ID(id), nil
}
