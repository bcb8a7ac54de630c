package gateway

import (
	"context"
	"errors"
	"fmt"

	"github.com/satcast/satcast/edge-gateway/internal/quota"
	"github.com/satcast/satcast/internal/certs"
	"github.com/satcast/satcast/internal/checkup"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/listen"
	"github.com/satcast/satcast/internal/token"
)

// fewStreams is more than the common default of 1,024 open files leaves room for.
const fewStreams = 1000

// Check reports what would keep a gateway from starting, or from working well. The bus and the database are the caller's.
func Check(ctx context.Context, report checkup.Report, cfg Config) {
	limits, err := cfg.limits()
	if report.Options(cfg.check(), err, listen.Check("--grpc", cfg.GRPC), listen.Check("--http", cfg.HTTP)) {
		report.OK("options", "the gateway's are valid")
	}
	if files := cfg.grpcTLS(); files.Given() {
		certs.Check(report, "--eventsgrpctlscert", files)
	}
	if files := cfg.httpTLS(); files.Given() {
		certs.Check(report, "--streamwstlscert", files)
	}
	if cfg.AuthFile != "" {
		checkTokens(report, cfg.AuthFile)
	}
	quota.Check(ctx, report, cfg.Redis, cfg.redisTLS())

	const subject = "open files"
	text := fmt.Sprintf("the limit of %d leaves room for %d streams", limit.OpenFiles(), limits.Files)
	if wanted := max(fewStreams, limits.GRPCStreams+limits.HTTPStreams); limits.Files < wanted {
		report.Warn(subject, fmt.Errorf("%s, which is under %d", text, wanted), limit.MoreFiles)
	} else {
		report.OK(subject, "%s", text)
	}
}

func checkTokens(report checkup.Report, path string) {
	const subject = "tokens"
	data, err := token.ReadFile(path)
	if err != nil {
		report.Fail(subject, fmt.Errorf("%s: %w", path, err), "give --authfile a file that this user owns, with mode 600")
		return
	}
	table, err := token.Parse(data)
	if err != nil {
		report.Fail(subject, fmt.Errorf("%s: %w", path, err), "correct the file; `satcast token new` prints an entry")
		return
	}
	for _, warning := range table.Warnings {
		report.Warn(subject, fmt.Errorf("%s: %s", path, warning), "correct that, or make it a comment with #")
	}
	if table.Len() == 0 {
		report.Warn(subject, errors.New(path+" has none, so no client is admitted"), "add one with `satcast token new`")
		return
	}
	report.OK(subject, "%s has %d", path, table.Len())
}
