package main

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestAlertOptionsHave64Bits(t *testing.T) {
	for _, n := range []uint64{1 << 44, math.MaxInt64, math.MaxUint64} {
		for _, way := range []string{"flag", "environment", "file"} {
			t.Run(fmt.Sprint(way, " ", n), func(t *testing.T) {
				args, file, value := []string{"publisher"}, "", fmt.Sprint(n)
				for _, name := range []string{"alerttipstallseconds", "alertdiskfreemb", "alertpeerfloor", "alertreorgdepth"} {
					switch {
					case way == "flag":
						args = append(args, "--"+name, value)
					case way == "environment":
						t.Setenv("SATCAST_"+strings.ToUpper(name), value)
					case n > math.MaxInt64: // TOML's integers are signed.
						file += fmt.Sprintf("%s = %q\n", name, value)
					default:
						file += name + " = " + value + "\n"
					}
				}
				cli, err := parseWithFile(t, file, args...)
				if err != nil {
					t.Fatal(err)
				}
				if o := cli.Publisher.Publisher.Alerts; *o.TipStallSeconds != n || o.DiskFreeMB != n || *o.PeerFloor != n || *o.ReorgDepth != n {
					t.Errorf("got %+v", o)
				}
			})
		}
	}
}
