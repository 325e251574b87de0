package token

// The limits on a source. The documentation of package shader lists them.
const (
	MaxSourceBytes  = 32 << 20 // in all, counting a file each time that it is included
	MaxTokens       = 4 << 20  // that the parser gets, and again that macros make
	MaxTokenBytes   = 1024
	MaxIncludeDepth = 64
	MaxIncludes     = 10_000
	MaxMacroDepth   = 256     // of macro calls in arguments
	MaxNesting      = 1000    // of brackets, statements and prefix operators
	MaxOperators    = 100_000 // in one statement
	MaxTypeDepth    = 255     // of structures and arrays
	MaxMembers      = 16_383  // of a structure; also the cases of a switch
	MaxParameters   = 255
	MaxOverloads    = 256 // of one name
	MaxVector       = 16_384
	MaxScalars      = 1 << 30 // in one type
	MaxComponents   = 8 << 20 // that constructors and constant expressions make, in all
	maxDiagnostics  = 100     // errors, and again warnings
)
