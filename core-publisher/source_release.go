//go:build !fixture

package publisher

type fixtureOptions struct{}

func openSource(cfg *Config, dir string) (*chainSource, error) { return openNode(cfg, dir) }
