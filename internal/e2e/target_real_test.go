//go:build real

package e2e

const useReal = true
