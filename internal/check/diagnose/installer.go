package diagnose

import (
	"regexp"
	"strings"

	"github.com/sparkpack/sparkpack/internal/record/fault"
)

const (
	input       = fault.KindInput
	outside     = fault.KindOutside
	environment = fault.KindEnvironment

	fixLogin = "for a Python index or Poetry source called NAME, set `UV_INDEX_NAME_USERNAME` and `UV_INDEX_NAME_PASSWORD`; " +
		"for Maven, add a server to `~/.m2/settings.xml`; for others, add the host to `~/.netrc`"
	fixRetry    = "try again; if it lasts, check this machine's proxy and index settings"
	fixSpelling = "check the spelling, and that this machine's settings name the index or channel that has it"
	fixCompiler = "pin a version that has a wheel, take the package from conda-forge, or add a compiler to the build with the setup option, " +
		"such as `apt-get update && apt-get install -y build-essential python3-dev`"
	fixConflict = "loosen or remove one of the pins that conflict"

	pkgName = `(?P<pkg>[A-Za-z0-9_][\w.-]*)`
	// indented is the rest of a line, and the indented lines after it.
	indented = `.*(?:\n[ \t]+.*)*`
)

// installerSignatures is ordered: a tool that cannot reach or enter an index also says that packages are missing.
var installerSignatures = []signature{
	sign(outside, `(?i)no space left on device|disk quota exceeded`, "the disk is full",
		"free some space, prune the cache with `sparkpack cache prune`, or set cache-dir to a larger disk"),
	sign(environment, `(?i)hash mismatch for|DO NOT MATCH THE HASHES|(?:SHA256|MD5) (?:sum )?(?:doesn't|does not) match|incorrect (?:checksum|downloads)|invalid sha1`,
		"a download does not have the pinned hash", "if the package was really republished, pin its new hash; if not, the index or a proxy is sending wrong bytes"),
	sign(input, `(?i)(?P<what>in .?--require-hashes.? mode, all requirements must .*)`, "${what}",
		"give every requirement a == pin and a hash, dependencies included, or remove the hashes"),

	sign(environment, `fatal error: '?(?P<header>[\w./+-]+\.h(?:pp)?)'?(?:: No such file| file not found)`, "it is built from source, and needs the header ${header}",
		"pin a version that has a wheel, take the package from conda-forge, or install the -dev package with ${header} through the setup option"),
	sign(environment, `(?:No such file or directory: '|command '|unable to execute ')(?:[\w./-]*[/-])?(?P<cc>gcc|g\+\+|cc|c\+\+|clang|gfortran)(?:'$|'\n|' failed: No such file|': No such file)`,
		"it is built from source, and the image has no compiler (${cc})", fixCompiler),
	sign(environment, `Unknown compiler\(s\)|No CMAKE_\w+_COMPILER could be found|CMAKE_\w+_COMPILER not set|no acceptable C compiler|linker .cc. not found|can't find Rust compiler|Cargo, the Rust package manager, is not installed`,
		"it is built from source, and the image has no compiler for it", fixCompiler),
	sign(environment, `(?P<tool>pg_config|mysql_config|mariadb_config|gdal-config|krb5-config|pkg-config)(?: executable)?:? (?:command )?not found`,
		"it is built from source, and needs ${tool}", "use its binary wheel or its conda-forge package, or install ${tool} through the setup option"),
	sign(environment, `Python installation is missing .distutils.`, "the image's Python lacks distutils, without which nothing can be installed for it",
		"use format uv, or add it to the build with the setup option: `apt-get update && apt-get install -y python3-distutils`"),
	sign(environment, `Git executable not found|Cannot find command 'git'`, "a dependency is a git URL, and the image has no git",
		"install git through the setup option"),

	sign(outside, `(?i)invalid peer certificate|CERTIFICATE_VERIFY_FAILED|SSL peer certificate|SSL certificate problem|PKIX path building failed`,
		"the server's TLS certificate is not trusted", "set SSL_CERT_FILE to a bundle that includes your company's CA"),
	sign(outside, `(?i)(?:status: |HTTP error |response code: |\()(?P<code>401|403|407)\b|returned a (?P<code>403) Forbidden|User for \S+:|could not read Username|Authentication failed for`,
		"the server refused the credentials, or got none (HTTP 401 or 403)", fixLogin),
	sign(outside, `(?i)(?:status: |HTTP error |response code: |error \(|too many )(?P<code>429|5\d\d)\b`, "the server answered HTTP ${code}", "try again later"),
	sign(outside, `(?i)operation timed out|network timeout|Read timed out|connect timed out|Connection timed out|Timeout was reached`, "the server did not answer in time", fixRetry),
	sign(outside, `(?i)dns error|Could(?: not|n't) resolve (?:host|proxy)|Name or service not known|failure in name resolution|UnknownHostException|Host \S+ not found`,
		"the server's name does not resolve", fixRetry),
	sign(outside, `(?i)Connection refused|Could(?: not|n't) connect to server|Network is unreachable|tcp connect error|tunnel error|ProxyError`, "the server cannot be reached", fixRetry),
	sign(outside, `(?i)Connection reset|end of file before message length|error decoding response body|connection closed before|Transferred a partial file|IncompleteRead|unexpected end of file`,
		"a download was cut short", fixRetry),
	sign(outside, `because the network was disabled|Network connectivity is disabled`, "a package is not in the cache, and the network is off", "build once with the network on"),
	sign(input, `status: 404 \[(?P<channel>\S+)/[\w-]+/repodata`, "there is no conda channel at ${channel}", "check the channel's name, and the mirrors in .condarc"),
	sign(environment, `(?:status: |HTTP error |client error \()404\b`, "a pinned file is no longer on the server (HTTP 404)", "run `sparkpack lock` to pin what is there now"),

	sign(input, `Because `+pkgName+` was not found in the (?:package registry|provided package locations)`, "no package named ${pkg} was found", fixSpelling),
	sign(input, `there is no version of (?P<spec>`+pkgName+`\S*)`, "no release matches ${spec}", "pin a version that exists"),
	sign(input, `Because only (?P<have>`+pkgName+`\S*) is available and (?:you require|\S+ depends on) (?P<spec>\S+?),? we can conclude that your`, "no release matches ${spec}: only ${have} is available",
		"pin a version that exists"),
	sign(input, `No matching distribution found for (?P<spec>`+pkgName+`\S*)`, "no release of ${spec} was found for this Python and platform", fixSpelling),
	sign(input, `(?m)^ {0,4}[├└]─ `+pkgName+` =\* \* does not exist`, "no conda package named ${pkg} was found", fixSpelling+"; a package that only pip has goes under pip:"),
	sign(input, `(?m)^ {0,4}[├└]─ (?P<spec>`+pkgName+`.*?)(?: \*)? does not exist`, "no conda package matches ${spec}", "pin a version that the channel has for Linux, without a build string"),
	sign(input, `(?:unresolved dependency|module not found): (?P<group>[\w.-]+)#(?P<artifact>[\w.-]+);(?P<version>[\w.-]+)`, "no Maven repository has ${group}:${artifact}:${version}",
		"check the coordinates and their Scala suffix, or add its repository with the repositories option"),
	sign(input, `(?P<what>(?:Failed to parse|Couldn't parse requirement|Unexpected '.', expected|Invalid requirement|Error parsing MatchSpec|Provided Maven Coordinates must)`+indented+`)`,
		"${what}", "correct that line"),
	sign(input, `Distribution not found at: (?P<path>\S+)`, "there is no package at ${path}", "correct the path"),

	sign(environment, `(?P<spec>`+pkgName+`\S*) (?:depends on|requires) (?P<python>Python ?[<>=]\S*?),? (?:we|and)`, "${spec} needs ${python}",
		"choose that Python with the python option, or pin a version that supports this one"),
	sign(environment, `(?P<why>`+pkgName+`\S* has no (?:usable wheels|wheels with a matching platform tag(?: \(.*?\))?))`, "${why}",
		"pin a version with a wheel for the image, or mark a package for another system so: `; sys_platform == \"win32\"`"),
	sign(environment, "Distribution `(?P<spec>"+pkgName+"[^ `]*).*` can't be installed because", "${spec} has no wheel or source for the image's platform and Python",
		"lock a version that has one, or choose another Python"),
	sign(environment, `No solution found when resolving.*\n\s*(?:cause:|╰─▶) (?P<why>`+indented+`)`, "the requirements conflict: ${why}", fixConflict),
	sign(environment, `Could not solve for environment specs\n(?P<why>`+indented+`)`, "the requirements conflict: ${why}", fixConflict),
	sign(environment, `The conflict is caused by:\n(?P<why>`+indented+`)`, "the requirements conflict: ${why}", fixConflict),
}

var (
	// culprits find the package when the signature itself does not.
	culprits = []*regexp.Regexp{
		regexp.MustCompile("Failed to (?:download and build|build|download|install):? `" + pkgName),
		regexp.MustCompile(`(?m)(?:Failed building wheel for|^    ) ?` + pkgName + `(?:$|==\S+ from )`),
		regexp.MustCompile(`you require ` + pkgName),
		regexp.MustCompile(`(?m)^ {0,4}[├└]─ ` + pkgName),
	}
	server       = regexp.MustCompile(`https?://[^/\s)\]'"` + "`]+")
	buildFailure = regexp.MustCompile(`(?s)\[stderr\]\n(.*?)(?:\n\s*hint:|\z)`)
	// solverDetail is a branch below the first level of micromamba's explanation.
	solverDetail = regexp.MustCompile(`(?m)^[ │]{7,}[├└]─.*\n?`)
)

// Installer explains why tool (uv, micromamba, pip, pex or ivy) failed, from what it printed.
func Installer(tool, output string) *fault.Error {
	output = solverDetail.ReplaceAllString(clean(output), "")
	found := match(installerSignatures, output)
	if found == nil {
		found = unknownFailure(output)
	}
	subject := tool + " failed"
	if found.Kind == outside {
		said := output
		if at := errorLine.FindStringIndex(output); at != nil && server.MatchString(output[at[0]:]) {
			said = output[at[0]:]
		}
		if address := server.FindString(said); address != "" && strings.Contains(found.Cause, "server") {
			subject += " at " + address
		}
	} else if found.Package == "" {
		found.Package = culprit(output)
		if found.Package != "" && !strings.Contains(found.Cause, found.Package) {
			subject += " on " + found.Package
		}
	}
	found.Cause = Brief(subject + ": " + found.Cause)
	return found
}

func culprit(output string) string {
	for _, pattern := range culprits {
		if groups := pattern.FindStringSubmatch(output); groups != nil {
			return groups[1]
		}
	}
	return ""
}

func unknownFailure(output string) *fault.Error {
	if groups := buildFailure.FindStringSubmatch(output); groups != nil {
		lines := strings.Split(strings.TrimSpace(groups[1]), "\n")
		return fault.Environment("its build from source ended with:\n%s", strings.Join(lines[max(0, len(lines)-4):], "\n")).
			WithFix("pin a version that has a wheel for the image, or add what the build needs with the setup option")
	}
	return fault.Environment("%s", lastWords(output)).WithFix("the log has all that it printed")
}
