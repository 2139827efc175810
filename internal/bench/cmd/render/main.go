// Command render prints the benchmark's results as Markdown tables, and draws their chart.
//
//	render [-chart file.svg] [bench.json ...]
//
// Where several files hold the same result, the last one counts.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/rocketmq/rocketmq/internal/bench/report"
)

func main() {
	log.SetFlags(0)
	chart := flag.String("chart", "", "the SVG file to write")
	flag.Parse()
	paths := flag.Args()
	if len(paths) == 0 {
		paths = []string{"build/bench.json"}
	}
	var rows []report.Row
	for _, path := range paths {
		more, err := report.Load(path)
		if err != nil {
			log.Fatal(err)
		}
		rows = append(rows, more...)
	}
	fmt.Print(report.Markdown(rows))
	if *chart != "" {
		if err := os.WriteFile(*chart, []byte(report.Chart(rows)), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
