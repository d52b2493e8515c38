package lockfile

import "testing"

func TestUpgradesFreeOnlyTheNamedPins(t *testing.T) {
	pins := Pins{
		Conda:  []Conda{{File: "linux-64/python-3.11.9-0.conda"}, {File: "noarch/typing_extensions-4.0-0.conda"}},
		Wheels: []Wheel{{Name: "six"}, {Name: "ruamel-yaml"}},
	}
	kept := pins.Without(Upgrades{"Ruamel.YAML", "typing-extensions"})
	if len(kept.Conda) != 1 || kept.Conda[0] != pins.Conda[0] || len(kept.Wheels) != 1 || kept.Wheels[0].Name != "six" || pins.Wheels[1].Name == "" {
		t.Errorf("kept %+v of %+v", kept, pins)
	}
	if kept := pins.Without(Upgrades{"all"}); len(kept.Packages()) != 0 {
		t.Errorf("all kept %+v", kept)
	}
	if name, unknown := (Upgrades{"image", "SIX", "python", "sx"}).Unknown(pins); !unknown || name != "sx" {
		t.Errorf("the unknown name is %q", name)
	}
}
