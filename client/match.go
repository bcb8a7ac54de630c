package client

import "time"

// Match is what every match has: a transaction, and where it was seen. A transaction matches once
// in the mempool, if it passes through it, and once in each block that holds it.
type Match struct {
	Txid      Hash
	Confirmed bool
	// Height and BlockHash are zero in the mempool.
	Height    uint32
	BlockHash Hash
	// BlockTime is the time in the block's header, in UTC. It is zero in the mempool.
	BlockTime time.Time
	// Fee is what the whole transaction paid. A mining reward has none, nor has an unconfirmed match on
	// a gateway that withholds amounts. A match that only [AssureOptions.FindMined] gives has neither this nor BlockTime.
	Fee    uint64
	HasFee bool
}

// ScriptMatched is a payment to a watched [Script], [Address], [Descriptor] or [Wallet], or a
// spend from one.
type ScriptMatched struct {
	envelope
	Match
	ScriptHash ScriptHash
	Address    string // empty if the script has none
	IsOutput   bool   // a payment rather than a spend
	Index      uint32 // of the output or the input
	Amount     uint64
	HasAmount  bool // false only for an unconfirmed spend, on a gateway that withholds amounts
	Coinbase   bool // a mining reward, which cannot be spent until it matures
	// Spent is the coin that a spend took. It is zero for a payment.
	Spent Outpoint
	// Derivations says where the watched descriptors and wallets have this script.
	Derivations []Derivation
	RawTx       []byte // if the options ask for it
}

// Derivation is a script's place in a descriptor.
type Derivation struct {
	Descriptor string // as it was added
	Branch     uint32 // the place in a group such as <0;1>
	Index      uint32
}

// OutpointSpent is a spend of a watched [Outpoint], by input Vin of the match's transaction.
type OutpointSpent struct {
	envelope
	Match
	Outpoint Outpoint
	Vin      uint32
}

// TxMatched is a watched [Transaction] entering the mempool or a block.
type TxMatched struct {
	envelope
	Match
}

// PrefixMatched is a transaction that pays or spends some script under a watched [Prefix].
// [PrefixWatcher.Filter] says whether that is one of yours.
type PrefixMatched struct {
	envelope
	Match
	Prefix Prefix
	RawTx  []byte
	// Prevouts has the spent outputs under the prefix. It is empty if the match is on outputs.
	Prevouts []Prevout
}

// Prevout is an output that a transaction spends.
type Prevout struct {
	Outpoint  Outpoint
	Script    []byte // empty if the gateway withholds it, as by default it does in the mempool
	Amount    uint64
	HasAmount bool
}

// SilentPaymentMatched is an output that pays a watched [ScanKey]. Tweak, K and Label are what the
// wallet needs to derive its private key.
type SilentPaymentMatched struct {
	envelope
	Match
	ScanKey   PublicKey // see [ScanKey.ID]
	Vout      uint32
	OutputKey [32]byte // x-only
	Amount    uint64
	Tweak     PublicKey
	K         uint32
	Label     uint32
	HasLabel  bool
	RawTx     []byte // if the options ask for it
}

// TxReplaced says that a watched [Transaction] was replaced in the mempool.
type TxReplaced struct {
	envelope
	Txid, ReplacedBy Hash
}

// TxEvicted says that the mempool dropped a watched [Transaction].
type TxEvicted struct {
	envelope
	Txid   Hash
	Reason string // as in [MempoolEvicted]
}

// TxUnconfirmed says that the block of a watched [Transaction] has left the chain.
type TxUnconfirmed struct {
	envelope
	Txid   Hash
	Height uint32 // of that block
}

// TxFinalized says that a [Transaction] has reached its CloseAt, and is no longer watched.
type TxFinalized struct {
	envelope
	Txid   Hash
	Depth  uint32 // as asked for; the transaction may lie deeper
	Height uint32 // of its block
}

// DepthReached says that a [DepthAlarm] has fired, which also removes it.
type DepthReached struct {
	envelope
	Txid   Hash
	Depth  uint32 // as asked for; the transaction may lie deeper
	Height uint32 // of its block
}
