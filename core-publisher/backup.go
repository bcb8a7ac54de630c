package publisher

import (
	"context"

	"github.com/satcast/satcast/core-publisher/internal/journal"
)

// Backup copies what no node can give back, from a network's data folder into another. The publisher may be running.
func Backup(ctx context.Context, dir, to string) error { return journal.Backup(ctx, dir, to) }
