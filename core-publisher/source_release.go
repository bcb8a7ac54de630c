//go:build !fixture

package publisher

import "github.com/satcast/satcast/core-publisher/internal/insync"

type fixtureOptions struct{}

func openSource(cfg *Config, dir string, judge *insync.Judge) (*chainSource, error) {
	return openNode(cfg, dir, judge)
}
