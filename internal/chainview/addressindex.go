package chainview

import (
	"context"
	"fmt"

	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// AddressIndex returns how far the publisher's index has got, or nil if it is off. Callers must not change it.
func (v *View) AddressIndex(ctx context.Context) (*clusterv1.AddressIndex, error) {
	head, err := v.publisherHead(ctx)
	return head.index, err
}

// CheckSpan says why a client may not have that many past blocks searched, or returns nil.
func (v *View) CheckSpan(blocks uint32) error {
	if blocks > MaxBlocks && !v.Network().AddressIndex {
		return fmt.Errorf("that is %d blocks to search, and the limit is %d without --addressindex", blocks, MaxBlocks)
	}
	return nil
}
