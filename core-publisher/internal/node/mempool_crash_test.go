package node_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// churnDir makes TestAKillDuringACompactionLosesNothing the process that is killed.
const churnDir = "SATCAST_TEST_CHURN_DIR"

const churnRounds = 160

// churn compacts the file whenever it can. Each round replaces a large transaction and adds a small
// one, and then prints the large one's fee and the small one's txid.
func churn(t *testing.T, dir string) {
	r := newRig(t, dir)
	coins := r.fund(churnRounds + 1)
	go func() {
		for {
			r.TendMempoolFile()
		}
	}()
	for i, coin := range coins[1:] {
		large, small := r.spend("", coins[0]), r.spend("", coin)
		extra := int64(i+1) * 6000
		large.Msg.TxOut[0].Value -= extra
		large.Msg.AddTxOut(wire.NewTxOut(0, append([]byte{0x6a}, make([]byte, 50_000)...)))
		r.pool(large, small)
		fmt.Println(large.Fee+extra, small.ID())
	}
	select {}
}

func TestAKillDuringACompactionLosesNothing(t *testing.T) {
	if dir := os.Getenv(churnDir); dir != "" {
		churn(t, dir) // it never returns
	}
	for _, rounds := range []int{0, 50} {
		dir := t.TempDir()
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.Stderr = append(os.Environ(), churnDir+"="+dir), t.Output()
		out, err := cmd.StdoutPipe()
		check(t, err)
		check(t, cmd.Start())
		var fee int64
		var sent []chainhash.Hash
		for lines := bufio.NewScanner(out); lines.Scan(); {
			var text string
			if _, err := fmt.Sscan(lines.Text(), &fee, &text); err != nil {
				t.Fatalf("the victim printed %q", lines.Text())
			}
			txid, err := chainhash.NewHashFromStr(text)
			check(t, err)
			sent = append(sent, *txid)
			// The draft may be gone again before it is seen, so there is a last round.
			if _, err := os.Stat(filepath.Join(dir, "mempool.dat.new")); err == nil && len(sent) > rounds || len(sent) == 100 {
				_ = cmd.Process.Kill() // it fails only if that has been done
			}
		}
		_ = cmd.Wait() // it was killed

		r := newRig(t, dir)
		check(t, r.RestoreMempool(t.Context()))
		for i, txid := range sent {
			if r.MempoolTx(txid) == nil {
				t.Errorf("transaction %d of %d is lost", i+1, len(sent))
			}
		}
		var best int64
		for _, e := range r.Mempool().Entries {
			best = max(best, e.Fee)
		}
		if len(sent) == 0 || best < fee {
			t.Errorf("after %d rounds the best fee is %d, and was %d", len(sent), best, fee)
		}
	}
}
