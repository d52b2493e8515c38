// Package formats lists the formats, and the transports by which they reach the executors.
//
// It is the only package that tells formats apart by name. Every other reads their traits.
package formats

// Format is a way to ship Python to Spark.
type Format string

// The formats.
const (
	UV      Format = "uv"
	Conda   Format = "conda"
	Venv    Format = "venv"
	PEX     Format = "pex"
	PyFiles Format = "py-files"
	Image   Format = "image"
)

// Traits is what the stages need to know about a format.
type Traits struct {
	Format    Format
	Transport *Transport
	// OwnPython is true when it carries an interpreter instead of using the image's.
	OwnPython bool
	// HoldsConda is true when it can hold a project's conda packages.
	HoldsConda bool
}

// All lists every format.
var All = []Traits{
	{Format: UV, Transport: ByArchive, OwnPython: true},
	{Format: Conda, Transport: ByArchive, OwnPython: true, HoldsConda: true},
	{Format: Venv, Transport: ByArchive},
	{Format: PEX, Transport: ByFile},
	{Format: PyFiles, Transport: ByPyFiles},
	{Format: Image, Transport: ByImage, OwnPython: true, HoldsConda: true},
}

// Traits describes f. For an unknown format, the result's Format is empty.
func (f Format) Traits() Traits {
	for _, traits := range All {
		if traits.Format == f {
			return traits
		}
	}
	return Traits{Transport: &Transport{}}
}

// Transport is how f reaches the executors.
func (f Format) Transport() *Transport { return f.Traits().Transport }

// Choices names every format, for the option.
func (Format) Choices() []string {
	return Names(func(Traits) bool { return true })
}

// Names lists the formats that have the wanted traits.
func Names(wanted func(Traits) bool) (names []string) {
	for _, traits := range All {
		if wanted(traits) {
			names = append(names, string(traits.Format))
		}
	}
	return names
}

// Default is the format of a job that names none.
func Default(hasConda, needsEnvironment bool) Format {
	switch {
	case hasConda:
		return Conda
	case needsEnvironment:
		return UV
	}
	return PyFiles
}
