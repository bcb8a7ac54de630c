package node

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/atomicfile"
)

const (
	challengeFile = "signet-challenge"
	signetFlags   = txscript.ScriptBip16 | txscript.ScriptVerifyWitness | txscript.ScriptVerifyDERSignatures | txscript.ScriptStrictMultiSig
)

// solutionTag starts the push that holds a block's solution, in its witness commitment's output.
var solutionTag = []byte{0xec, 0xc7, 0xda, 0xa2}

// checkSignature applies BIP 325. The solution is in the coinbase, outside any witness, so once a
// block has passed CheckBody a failure holds for every copy of it.
func (n *Node) checkSignature(block *btcutil.Block) *Rejection {
	challenge := n.cfg.Rules.Challenge
	// Too little work comes first, as in Core, and btcd reports it.
	if challenge == nil || *block.Hash() == *n.cfg.Params.GenesisHash || blockchain.CheckProofOfWork(block, n.cfg.Params.PowLimit) != nil {
		return nil
	}
	spend, err := signetSpend(block, challenge)
	if err == nil {
		hashes := txscript.NewTxSigHashes(spend, txscript.NewCannedPrevOutputFetcher(challenge, 0))
		err = runScript(spend, 0, wire.NewTxOut(0, challenge), signetFlags, hashes)
	}
	if err != nil {
		return &Rejection{"bad-signet-blksig", "it does not satisfy the signet's challenge: " + err.Error()}
	}
	return nil
}

// signetSpend returns the transaction by which a block's solution spends the challenge. The output
// that it spends commits to the block, less its solution, its nonce and its target.
func signetSpend(block *btcutil.Block, challenge []byte) (*wire.MsgTx, error) {
	txs := slices.Clone(block.Transactions())
	if len(txs) == 0 {
		return nil, errors.New("it has no transactions")
	}
	coinbase := txs[0].MsgTx().Copy()
	commitment := commitmentOutput(coinbase)
	if commitment == nil {
		return nil, errors.New("it has no witness commitment")
	}
	in := new(wire.TxIn)
	// A block with no solution has an empty one, which suits a challenge such as OP_TRUE.
	if rest, solution := cutSolution(commitment.PkScript); solution != nil {
		if err := readSolution(solution, in); err != nil {
			return nil, fmt.Errorf("its solution is malformed: %w", err)
		}
		commitment.PkScript = rest
	}
	txs[0] = btcutil.NewTx(coinbase)

	le, header, root := binary.LittleEndian, &block.MsgBlock().Header, blockchain.CalcMerkleRoot(txs, false)
	signed := slices.Concat(le.AppendUint32(nil, uint32(header.Version)), header.PrevBlock[:], root[:], le.AppendUint32(nil, uint32(header.Timestamp.Unix())))
	funding := wire.MsgTx{
		TxIn:  []*wire.TxIn{{PreviousOutPoint: wire.OutPoint{Index: wire.MaxPrevOutIndex}, SignatureScript: appendPush([]byte{txscript.OP_0}, signed)}},
		TxOut: []*wire.TxOut{{PkScript: challenge}},
	}
	in.PreviousOutPoint.Hash = funding.TxHash()
	return &wire.MsgTx{TxIn: []*wire.TxIn{in}, TxOut: []*wire.TxOut{{PkScript: []byte{txscript.OP_RETURN}}}}, nil
}

func commitmentOutput(coinbase *wire.MsgTx) *wire.TxOut {
	for _, out := range slices.Backward(coinbase.TxOut) {
		if len(out.PkScript) >= blockchain.CoinbaseWitnessPkScriptLength && bytes.HasPrefix(out.PkScript, blockchain.WitnessMagicBytes) {
			return out
		}
	}
	return nil
}

// cutSolution returns the first solution in a script, and the script with only the tag in its
// place. As in Core, that script has its pushes encoded anew, and ends where it no longer parses.
func cutSolution(script []byte) (rest, solution []byte) {
	for ops := txscript.MakeScriptTokenizer(0, script); ops.Next(); {
		data := ops.Data()
		if solution == nil && len(data) > len(solutionTag) && bytes.HasPrefix(data, solutionTag) {
			data, solution = solutionTag, data[len(solutionTag):]
		}
		if len(data) == 0 {
			rest = append(rest, ops.Opcode())
		} else {
			rest = appendPush(rest, data)
		}
	}
	return rest, solution
}

// appendPush differs from btcd's builder in never using the opcodes for small numbers.
func appendPush(script, data []byte) []byte {
	switch size := len(data); {
	case size < txscript.OP_PUSHDATA1:
		script = append(script, byte(size))
	case size <= 0xff:
		script = append(script, txscript.OP_PUSHDATA1, byte(size))
	case size <= 0xffff:
		script = binary.LittleEndian.AppendUint16(append(script, txscript.OP_PUSHDATA2), uint16(size))
	default:
		script = binary.LittleEndian.AppendUint32(append(script, txscript.OP_PUSHDATA4), uint32(size))
	}
	return append(script, data...)
}

// readSolution reads an input's script and then its witness, each as a transaction holds it.
func readSolution(solution []byte, in *wire.TxIn) (err error) {
	r := bytes.NewReader(solution)
	if in.SignatureScript, err = wire.ReadVarBytes(r, 0, uint32(r.Len()), "script"); err != nil {
		return err
	}
	items, err := wire.ReadVarInt(r, 0)
	if err != nil {
		return err
	}
	for range items {
		item, err := wire.ReadVarBytes(r, 0, uint32(r.Len()), "witness item")
		if err != nil {
			return err
		}
		in.Witness = append(in.Witness, item)
	}
	if r.Len() > 0 {
		return fmt.Errorf("%d bytes follow it", r.Len())
	}
	return nil
}

// claimSignet ties the folder to a challenge before its chain is made, or refuses one of another
// challenge. All signets share a genesis block, so the chain itself would not tell.
func claimSignet(dir string, challenge []byte) error {
	if challenge == nil {
		return nil
	}
	path, ours := filepath.Join(dir, challengeFile), hex.EncodeToString(challenge)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err = os.Stat(filepath.Join(dir, "chain")); errors.Is(err, fs.ErrNotExist) {
			return atomicfile.Write(path, func(w io.Writer) error {
				_, err := fmt.Fprintln(w, ours)
				return err
			})
		}
		text = hex.AppendEncode(nil, chaincfg.DefaultSignetChallenge) // a chain without the file is the public signet's
	}
	switch theirs := strings.TrimSpace(string(text)); {
	case err != nil || theirs == ours:
		return err
	case theirs == hex.EncodeToString(chaincfg.DefaultSignetChallenge):
		return errors.New("it is of the public signet: leave out --signetchallenge, or use another --datadir")
	default:
		return fmt.Errorf("it is of another signet: give --signetchallenge the script in %s, or use another --datadir", path)
	}
}
