// Package simulation runs the real producer and consumers against the embedded
// cluster, on fake time and a network in memory, through seeded faults. Package
// history judges each run. All of it is in test files.
//
// A seed fixes the settings, the events and what handlers do. It does not fix
// the order in which goroutines run, so a failure may need -count to show again:
//
//	go test ./internal/simulation -run TestSimulation -first-seed 1234 -seeds 1 -count 100
package simulation
