package main

import "testing"

func TestARowIsJudgedAgainstItsBestPeer(t *testing.T) {
	peers := []peer{{"default", 12}, {"best", 5}}
	for want, r := range map[string]row{
		"| e | m | 2.00 s | default: 12.00 s; best: 5.00 s | 2.50× as fast | 3×: **missed** |": {Unit: seconds, Ours: 2, Peers: peers, Target: 3},
		"| e | m | 70 MB | peer: 100 MB | 0.70× the size | 0.75×: met |":                       {Unit: megabytes, Ours: 7e7, Peers: []peer{{"peer", 1e8}}, Target: 0.75},
		"| e | m | 6.0 ms |  |  | under 5.0 ms: **missed** |":                                  {Unit: seconds, Ours: 0.006, Limit: 0.005},
		"| e | m | 1.00 s | best: 5.00 s | 5.00× as fast | under 0.50 s: **missed** |":         {Unit: seconds, Ours: 1, Peers: peers[1:], Limit: 0.5},
		"| e | m | 1.00 s |  |  |  |":                                                          {Unit: seconds, Ours: 1, Target: 2},
	} {
		r.Measure = "m"
		if got := r.line("e"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
