package project

// These are for the tests that need testenv, which imports this package.
var (
	PoetryConstraint = poetryConstraint
	PythonSpecifier  = pythonSpecifier
	HasGaps          = Requirement.hasGaps
)
