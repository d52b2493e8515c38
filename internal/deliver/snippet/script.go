package snippet

import (
	"embed"
	"fmt"
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/sparkpack/sparkpack/internal/cluster"
	"github.com/sparkpack/sparkpack/internal/record/manifest"
)

//go:embed submit
var scriptParts embed.FS

// script is submit/main.sh with the files that it reads in their places, since users copy one file.
var script = regexp.MustCompile(`(?m)^\. \w+\.sh\n`).ReplaceAllStringFunc(scriptPart("main.sh"), func(line string) string {
	return scriptPart(strings.Fields(line)[1])
})

func scriptPart(name string) string {
	text, err := scriptParts.ReadFile("submit/" + name)
	if err != nil {
		panic(err)
	}
	return string(text)
}

const (
	buildStart = "# --- this build\n"
	buildEnd   = "# --- end of this build\n"
)

// submitScript is submit.sh with its block of variables filled in. The rest is the same for every build.
func submitScript(m *manifest.Manifest) []byte {
	head, _, _ := strings.Cut(script, buildStart)
	_, body, _ := strings.Cut(script, buildEnd)
	p := newPlan(m, target{}, ".")
	lists := map[manifest.Role][]string{}
	for _, file := range m.Files {
		if file.InImage {
			file.URL = inImage("local", file)
		}
		lists[file.Role] = append(lists[file.Role], file.Name, file.URL, file.SHA256)
		if file.Python {
			lists[manifest.RolePyFiles] = append(lists[manifest.RolePyFiles], file.Name, file.URL, file.SHA256)
		}
	}
	scheme, lacking := schemeOf(m), ""
	if m.LacksStore(scheme) {
		lacking = "yes"
	}
	main, _ := m.Main()
	text := []byte(head + buildStart)
	for _, pair := range [][2]string{
		{"transport", p.Transport.Name}, {"carrier_option", p.Transport.Option}, {"carrier_setting", p.Transport.Setting},
		{"unpacked_as", p.Transport.Alias}, {"compression", main.Compression}, {"worker_python", p.Python}, {"image", p.Image},
		{"platform", m.Platform}, {"python_minor", p.Minor}, {"spark_minor", cluster.MinorOf(m.Spark)}, {"image_lacks_connector", lacking},
	} {
		text = fmt.Appendf(text, "%s=%s\n", pair[0], shellescape.Quote(pair[1]))
	}
	for _, array := range []struct {
		name  string
		items []string
	}{
		{"connector", cluster.ConnectorFor(scheme).Jars}, {"store_client", storeClients[scheme].copy},
		{"job_settings", pairs(m.Conf)}, {"variables", pairs(p.Transport.Variables)},
		{"environment", lists[manifest.RoleEnvironment]}, {"py_files", lists[manifest.RolePyFiles]},
		{"jars", lists[manifest.RoleJar]}, {"apps", lists[manifest.RoleApp]},
	} {
		text = fmt.Appendf(text, "%s=(%s)\n", array.name, shellescape.QuoteCommand(array.items))
	}
	return append(text, buildEnd+body...)
}
