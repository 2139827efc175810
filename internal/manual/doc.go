// Package manual has only tests. They keep the READMEs and docs/ true to the
// code: every Go block compiles, every link resolves and every option is listed.
//
// A Go block is a whole program, declarations, or the statements of a function
// that returns an error. The last two get their imports and free names from
// testdata/prelude.go, and may leave variables unused.
package manual
