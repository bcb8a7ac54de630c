package zmq

import (
	"errors"
	"fmt"

	"github.com/satcast/satcast/internal/listen"
)

// Options are the flags. Those of Bitcoin Core and of satd keep their names and defaults.
type Options struct {
	HashBlock []string `name:"zmqpubhashblock" sep:"none" placeholder:"ADDRESS" help:"Publish each new tip's hash at tcp://HOST:PORT or unix:PATH. May be repeated, like the next four."`
	HashTx    []string `name:"zmqpubhashtx" sep:"none" placeholder:"ADDRESS" help:"Publish transaction ids."`
	RawBlock  []string `name:"zmqpubrawblock" sep:"none" placeholder:"ADDRESS" help:"Publish each new tip's block."`
	RawTx     []string `name:"zmqpubrawtx" sep:"none" placeholder:"ADDRESS" help:"Publish transactions."`
	Sequence  []string `name:"zmqpubsequence" sep:"none" placeholder:"ADDRESS" help:"Publish the changes to the chain and the mempool, in order."`

	HashBlockHWM uint32 `name:"zmqpubhashblockhwm" default:"1000" placeholder:"N" help:"Messages kept for a stalled subscriber of hashblock; 0 is as many as fit (default: ${default})."`
	HashTxHWM    uint32 `name:"zmqpubhashtxhwm" default:"1000" placeholder:"N" help:"The same for hashtx."`
	RawBlockHWM  uint32 `name:"zmqpubrawblockhwm" default:"1000" placeholder:"N" help:"The same for rawblock."`
	RawTxHWM     uint32 `name:"zmqpubrawtxhwm" default:"1000" placeholder:"N" help:"The same for rawtx."`
	SequenceHWM  uint32 `name:"zmqpubsequencehwm" default:"1000" placeholder:"N" help:"The same for sequence."`

	EventsBind      string `name:"eventszmqbind" placeholder:"ADDRESS" help:"Publish satd's native topics here. Each is on unless its switch is given =0."`
	EventsNodeEvent bool   `name:"eventszmqnodeevent" default:"true" help:"Native topic: the firehose as JSON."`
	EventsHashTx    bool   `name:"eventszmqhashtx" default:"true" help:"Native topic: the id of each transaction that enters the mempool."`
	EventsHashBlock bool   `name:"eventszmqhashblock" default:"true" help:"Native topic: the hash of each block that connects."`
	EventsMPConfirm bool   `name:"eventszmqmpconfirm" default:"true" help:"Native topic: mempool transactions that are mined."`
	EventsMPEvict   bool   `name:"eventszmqmpevict" default:"true" help:"Native topic: those that are evicted."`
	EventsMPReplace bool   `name:"eventszmqmpreplace" default:"true" help:"Native topic: those that are replaced."`
}

// Check says which addresses Open could not listen at, and binds none of them.
func (o *Options) Check() (failures error) {
	check := func(flag, text string) {
		if network, address, err := newEndpoint(text).resolve(); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s %s: %w", flag, text, err))
		} else if network != "unix" {
			failures = errors.Join(failures, listen.Check(flag, address))
		}
	}
	for _, option := range o.core() {
		for _, text := range option.addresses {
			check("--zmqpub"+string(option.topic), text)
		}
	}
	if o.EventsBind != "" {
		check("--eventszmqbind", o.EventsBind)
	}
	return failures
}

type coreOption struct {
	topic     topic
	addresses []string
	highWater uint32
}

// core lists the topics in Core's order, which decides whose high-water mark a shared socket has.
func (o *Options) core() []coreOption {
	return []coreOption{
		{hashBlock, o.HashBlock, o.HashBlockHWM},
		{hashTx, o.HashTx, o.HashTxHWM},
		{rawBlock, o.RawBlock, o.RawBlockHWM},
		{rawTx, o.RawTx, o.RawTxHWM},
		{sequence, o.Sequence, o.SequenceHWM},
	}
}

// native says which native topics are on.
func (o *Options) native() map[topic]bool {
	return map[topic]bool{
		nodeEvent: o.EventsNodeEvent, hashTx: o.EventsHashTx, hashBlock: o.EventsHashBlock,
		mpConfirm: o.EventsMPConfirm, mpEvict: o.EventsMPEvict, mpReplace: o.EventsMPReplace,
	}
}
