package job

import (
	"fmt"
	"os"
	"strings"
)

// ProcBytes reads a size, such as MemTotal, from one of Linux's files in /proc.
func ProcBytes(path, name string) (int64, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), name+":")
	var kib int64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return 0, fmt.Errorf("%s in %s: %w", name, path, err)
	}
	return kib << 10, nil
}
