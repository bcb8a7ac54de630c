package coretest

import (
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// disk is what survives a crash. A real Core writes its blocks' index about once an hour, and its
// mempool only when it stops.
type disk struct {
	blocks  []block // after the genesis block, in order of arrival
	mempool []*wire.MsgTx
}

// Flush makes the present blocks and mempool those that a crash goes back to.
func (c *Core) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.disk = disk{mempool: c.template()}
	for _, b := range c.arrivals[1:] {
		c.disk.blocks = append(c.disk.blocks, *b)
	}
}

// Crash restarts with what the last Flush saved. Later blocks are forgotten, and their headers too.
func (c *Core) Crash() {
	c.mu.Lock()
	recovered := newState()
	recovered.mockTime, recovered.announce = c.mockTime, func(chainhash.Hash, byte, uint64) {}
	for _, b := range c.disk.blocks {
		recovered.store(b.msg).invalid = b.invalid
	}
	recovered.activate()
	for _, tx := range c.disk.mempool {
		must(0, recovered.accept(tx))
	}
	c.state = recovered
	c.announce = c.publish
	c.mu.Unlock()
	c.Restart()
}
