//go:build !unix

package realcluster

import (
	"errors"
	"os"
)

func setFrozen(*os.Process, bool) error { return errors.ErrUnsupported }
