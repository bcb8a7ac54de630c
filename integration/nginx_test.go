package integration

import (
	"fmt"
	"net"
	"path/filepath"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/regtest"
)

// nginxConfig sends every call to one gateway while that lives. It needs no privileges.
const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path temp;
	fastcgi_temp_path temp;
	proxy_temp_path temp;
	scgi_temp_path temp;
	uwsgi_temp_path temp;
	upstream gateways {
		server %s;
		server %s backup;
	}
	server {
		listen %s http2;
		client_max_body_size 0;
		location / { grpc_pass grpc://gateways; }
	}
}`

// startNginx returns the HOST:PORT of a balancer of gRPC calls.
func startNginx(t *testing.T, first, backup *cluster.Gateway) string {
	t.Helper()
	addr := cluster.FreeAddr(t)
	config := tempFile(t, "nginx.conf", fmt.Sprintf(nginxConfig, first.GRPC, backup.GRPC, addr))
	cluster.StartOther(t, "nginx", nil, "-p", filepath.Dir(config), "-c", config, "-e", "stderr").Await(t, "nginx to listen", func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return addr
}

func TestCommandsOutliveAGatewayBehindNginx(t *testing.T) {
	t.Parallel()
	cluster.Need(t, "nginx")
	publisher, backup := cluster.Run(t, t.TempDir())
	s, first := scene{cluster.NewChain(t, publisher, 2), backup}, cluster.StartGateway(t, publisher.Bus)
	s.Settle(t, first)
	server, shop := startNginx(t, first, backup), regtest.NewAddress()
	payments := transcript{Process: cluster.Start(t, "watch", "--server", server, "--confirmations", "1", shop.String())}
	blocks := transcript{Process: cluster.Start(t, "tail", "--server", server, "--categories", "chain")}
	payments.AwaitLog(t, "watching 1 item")
	blocks.AwaitLog(t, "connected")
	tx := s.Pay(t, shop.Output(7000))
	payments.next(t, paymentLine("pending", tx, shop))

	first.Kill(t)
	block := s.Mine(t)
	payments.next(t, paymentLine("final", tx, shop, "block", block.Height))
	blocks.next(t, fmt.Sprintf("block %s height %d", block.Hash, block.Height))
	payments.AwaitLog(t, `unavailable: .*RST_STREAM.*\nconnected to `+server)
}
