package node

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/database"
	"github.com/btcsuite/btclog"

	"github.com/satcast/satcast/internal/disk"
)

// btcdLog passes on btcd's warnings and errors. On a full disk ffldb logs one and calls os.Exit,
// which is as safe as any crash, so that line is all that the operator gets.
//
// btcd has one logger for the whole process. It writes to the log of the node opened last.
type btcdLog struct {
	btclog.Logger // disabled, for the lower levels
	to            atomic.Pointer[slog.Logger]
}

var btcdLogger = &btcdLog{Logger: btclog.Disabled}

func init() {
	btcdLogger.to.Store(slog.Default())
	database.UseLogger(btcdLogger)
	blockchain.UseLogger(btcdLogger)
}

func (l *btcdLog) pass(level slog.Level, detail string) {
	l.to.Load().Log(context.Background(), level, "btcd", "detail", disk.WithRemedy(detail))
}

func (l *btcdLog) Warn(v ...any)                { l.pass(slog.LevelWarn, fmt.Sprint(v...)) }
func (l *btcdLog) Warnf(f string, v ...any)     { l.Warn(fmt.Sprintf(f, v...)) }
func (l *btcdLog) Error(v ...any)               { l.pass(slog.LevelError, fmt.Sprint(v...)) }
func (l *btcdLog) Errorf(f string, v ...any)    { l.Error(fmt.Sprintf(f, v...)) }
func (l *btcdLog) Critical(v ...any)            { l.Error(v...) }
func (l *btcdLog) Criticalf(f string, v ...any) { l.Errorf(f, v...) }
