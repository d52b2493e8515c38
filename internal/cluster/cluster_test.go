package cluster

import (
	"strings"
	"testing"
)

func TestChooseSpark(t *testing.T) {
	for _, test := range []struct{ image, found, asked, want string }{
		{"image", "3.5.5", "", "3.5.5"},
		{"image", "3.5.5", "3.5", "3.5.5"},
		{"image", "", "3.5", "3.5.7"},
		{"image", "", "3.5.1-amzn-0", "3.5.1"},
		{"image", "", "", "has no Spark"},
		{"image", "3.5.5", "4.1", "image has Spark 3.5.5"},
		{"image", "3.5.5", "3.5.1", "image has Spark 3.5.5"},
		{"image", "2.4.8", "", "the oldest is 3.3"},
		{"", "", "", DefaultVersion},
		{"", "3.5.5", "4.0.0", "4.0.0"},
		{"", "", "latest", "not a Spark version"},
	} {
		got, err := ChooseSpark(test.image, test.found, test.asked)
		if err == nil && got.Version != test.want || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: %s, %v", test, got.Version, err)
		}
	}
}

func TestASparkNewerThanAnyKnownGetsTheNewestLimits(t *testing.T) {
	got, err := Find("10.0")
	if err != nil || !got.Untried || got.Version != "10.0.0" || got.Minor != Releases[len(Releases)-1].Minor {
		t.Errorf("%+v, %v", got, err)
	}
}
