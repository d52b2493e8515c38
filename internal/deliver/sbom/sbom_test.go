package sbom

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sparkpack/sparkpack/internal/bundle/formats"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

func sample() *manifest.Manifest {
	hash := strings.Repeat("ab", 32)
	return &manifest.Manifest{
		Name: "orders", Sparkpack: "1.0.0", Format: formats.Conda,
		Files: []manifest.File{{Role: manifest.RoleEnvironment, Name: "orders.tar.gz", SHA256: hash}},
		Packages: []manifest.Package{
			{Name: "Typing_Extensions", Version: "4.1+local", Source: "pypi", SHA256: hash, License: "PSF-2.0", Direct: true},
			{Name: "_libgcc_mutex", Version: "0.1", Source: "conda", Build: "main", Channel: "conda-forge", License: "BSD, see COPYING"},
			{Name: "org.example:udfs_2.13", Version: "3", Source: "maven", SHA256: hash, License: "MIT OR Apache-2.0"},
			{Name: "bare", Version: "1", Source: "pypi"},
		},
	}
}

// schemaFolder serves the schemas that come with the CycloneDX module, whatever address they name each other by.
type schemaFolder string

func (dir schemaFolder) Load(url string) (any, error) {
	matches, _ := filepath.Glob(filepath.Join(string(dir), strings.TrimSuffix(path.Base(url), ".json")+"*.json"))
	if len(matches) == 0 {
		return nil, os.ErrNotExist
	}
	data, err := os.ReadFile(matches[0])
	if err != nil {
		return nil, err
	}
	return jsonschema.UnmarshalJSON(bytes.NewReader(data))
}

func encoded(t *testing.T, m *manifest.Manifest) []byte {
	data, err := CycloneDX(m)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestTheSBOMValidatesAgainstCycloneDXsSchema(t *testing.T) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/CycloneDX/cyclonedx-go").Output()
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(schemaFolder(filepath.Join(strings.TrimSpace(string(module)), "schema")))
	schema, err := compiler.Compile("bom-" + SpecVersion.String() + ".schema.json")
	if err != nil {
		t.Fatal(err)
	}
	validate := func(m *manifest.Manifest) error {
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(encoded(t, m)))
		if err != nil {
			t.Fatal(err)
		}
		return schema.Validate(document)
	}
	twice := sample()
	twice.Packages = append(twice.Packages, twice.Packages...)
	for _, m := range []*manifest.Manifest{sample(), twice, {Name: "empty", Format: formats.PyFiles}} {
		if err := validate(m); err != nil {
			t.Error(err)
		}
	}
	broken := sample()
	broken.Packages[0].SHA256 = "no hash"
	if validate(broken) == nil {
		t.Error("the schema accepts a broken hash, so it proves nothing")
	}
}

func TestPackagesHaveURLsHashesAndLicences(t *testing.T) {
	var bom cdx.BOM
	if err := json.Unmarshal(encoded(t, sample()), &bom); err != nil {
		t.Fatal(err)
	}
	for url, want := range map[string]string{
		"pkg:pypi/typing-extensions@4.1%2Blocal":                     `"content":"` + strings.Repeat("ab", 32),
		"pkg:conda/_libgcc_mutex@0.1?build=main&channel=conda-forge": `"license":{"name":"BSD, see COPYING"}`,
		"pkg:maven/org.example/udfs_2.13@3":                          `"expression":"MIT OR Apache-2.0"`,
	} {
		i := slices.IndexFunc(*bom.Components, func(c cdx.Component) bool { return c.PackageURL == url })
		if i < 0 {
			t.Fatalf("%s is not among %+v", url, *bom.Components)
		}
		if got, _ := json.Marshal((*bom.Components)[i]); !strings.Contains(string(got), want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}

func TestTheSameBuildGivesTheSameBytesAndAnotherAnotherSerialNumber(t *testing.T) {
	shuffled, other := sample(), sample()
	slices.Reverse(shuffled.Packages)
	if !bytes.Equal(encoded(t, sample()), encoded(t, shuffled)) {
		t.Error("the order of packages changes the bytes")
	}
	other.Packages[0].Version = "5"
	var first, second cdx.BOM
	if json.Unmarshal(encoded(t, sample()), &first) != nil || json.Unmarshal(encoded(t, other), &second) != nil || first.SerialNumber == second.SerialNumber {
		t.Errorf("serial numbers %q and %q", first.SerialNumber, second.SerialNumber)
	}
}
