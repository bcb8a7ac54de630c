package p2p

import (
	"errors"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/source"
)

// The functions of this file run on the peer's writer.

func (n *Network) serveHeaders(p *peer, ask *wire.MsgGetHeaders) (err error) {
	var hashes []chainhash.Hash
	if len(ask.BlockLocatorHashes) > 0 {
		hashes, err = n.node.HashesAfter(ask.BlockLocatorHashes, ask.HashStop, wire.MaxBlockHeadersPerMsg)
	} else if _, _, notFound := n.node.Locate(ask.HashStop); notFound == nil {
		hashes = append(hashes, ask.HashStop)
	}
	if err != nil {
		return err
	}
	answer := wire.NewMsgHeaders()
	for _, hash := range hashes {
		header, err := n.node.BlockHeader(hash)
		if err != nil {
			return err
		}
		answer.Headers = append(answer.Headers, &header)
	}
	return p.write(answer)
}

func (n *Network) serveBlockHashes(p *peer, ask *wire.MsgGetBlocks) error {
	hashes, err := n.node.HashesAfter(ask.BlockLocatorHashes, ask.HashStop, wire.MaxBlocksPerMsg)
	if err != nil || len(hashes) == 0 {
		return err
	}
	if len(hashes) == wire.MaxBlocksPerMsg {
		p.resume = hashes[len(hashes)-1]
	}
	return p.write(&wire.MsgInv{InvList: inventory(wire.InvTypeBlock, hashes...)})
}

// serveData serves blocks of any branch: one may have gone stale since it was announced.
func (n *Network) serveData(p *peer, wanted []*wire.InvVect) error {
	missing := wire.NewMsgNotFound()
	for _, item := range wanted {
		if p.dropped() {
			return nil
		}
		encoding := wire.BaseEncoding
		if item.Type&wire.InvWitnessFlag != 0 {
			encoding = wire.WitnessEncoding
		}
		msg, err := n.find(p, item)
		if errors.Is(err, source.ErrNotFound) {
			missing.InvList = append(missing.InvList, item)
			continue
		} else if err != nil {
			return err
		}
		if err := p.writeAs(msg, encoding); err != nil {
			return err
		}
		if item.Hash == p.resume {
			// A peer that syncs by getblocks asks for more only when it hears of a block that it lacks.
			p.resume = chainhash.Hash{}
			p.sendInv(inventory(wire.InvTypeBlock, n.node.Tip().Hash))
		}
	}
	if len(missing.InvList) == 0 {
		return nil
	}
	return p.write(missing)
}

// find denies a transaction until the peer's lane has had a turn since it entered, or asking would
// be a way round the wait.
func (n *Network) find(p *peer, item *wire.InvVect) (wire.Message, error) {
	if isBlock(item) {
		return n.node.ReadBlock(item.Hash)
	}
	if isTx(item) {
		if e := n.node.MempoolEntry(item.Hash); p.lane.shows(e) {
			n.own.noteHolder(p, item.Hash)
			return e.Tx.Msg, nil
		}
	}
	return nil, source.ErrNotFound
}

// serveMempool lists the mempool as of the peer's last turn, and no more than one inv could hold.
func (n *Network) serveMempool(p *peer) error {
	txids := announcementOrder(slices.DeleteFunc(n.node.Mempool().Entries, func(e *mempool.Entry) bool {
		return !p.lane.shows(e) || feeRate(e) < p.feeFilter.Load()
	}))
	for batch := range slices.Chunk(txids[:min(len(txids), wire.MaxInvPerMsg)], invBatch) {
		if err := p.write(&wire.MsgInv{InvList: inventory(wire.InvTypeTx, batch...)}); err != nil {
			return err
		}
	}
	return nil
}

func inventory(kind wire.InvType, hashes ...chainhash.Hash) []*wire.InvVect {
	list := make([]*wire.InvVect, len(hashes))
	for i, hash := range hashes {
		list[i] = &wire.InvVect{Type: kind, Hash: hash}
	}
	return list
}

func isBlock(item *wire.InvVect) bool { return item.Type&^wire.InvWitnessFlag == wire.InvTypeBlock }
func isTx(item *wire.InvVect) bool    { return item.Type&^wire.InvWitnessFlag == wire.InvTypeTx }
