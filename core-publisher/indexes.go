package publisher

import (
	"maps"

	"github.com/satcast/satcast/core-publisher/internal/addressindex"
	"github.com/satcast/satcast/core-publisher/internal/tweakindex"
)

// openTweaks opens the tweak index over the open source, if it is on. Its RPC exists either way.
func (p *Publisher) openTweaks() (err error) {
	cfg, s := &p.cfg, p.source
	if cfg.SilentPaymentIndex {
		p.tweaks, err = tweakindex.Open(tweakindex.Config{
			Dir: p.dir(), Network: cfg.Network, Source: s.Source, Curve: cfg.Curve, Log: cfg.Log, Metrics: cfg.Metrics,
		})
		if err != nil {
			return err
		}
		p.closers = append(p.closers, p.tweaks.Close)
		s.Source = p.tweaks.Watch(s.Source)
	}
	maps.Copy(s.methods, tweakindex.Methods(p.tweaks))
	return nil
}

// openAddresses opens the address index over the open source, if it is on.
func (p *Publisher) openAddresses() (err error) {
	cfg, s := &p.cfg, p.source
	if !cfg.AddressIndex {
		return nil
	}
	p.addresses, err = addressindex.Open(addressindex.Config{
		Dir: p.dir(), Network: cfg.Network, Source: s.archive, Oldest: s.oldest, Log: cfg.Log, Metrics: cfg.Metrics,
	})
	if err != nil {
		return err
	}
	p.closers = append(p.closers, p.addresses.Close)
	s.Source = p.addresses.Watch(s.Source)
	return nil
}
