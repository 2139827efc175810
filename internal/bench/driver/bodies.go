package driver

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

var words = strings.Fields(`account amber basket blue cable carton charger coffee copper cotton desk express filter
	garden glass green kettle lamp large leather linen medium monitor notebook parcel pencil red return shelf small
	standard steel table ticket towel travel walnut white window wool`)

// bodies returns distinct bodies of one size, end to end: order events in JSON, cut off at the size.
// They are the same on every call.
func bodies(size int) []byte {
	const most, totalBytes = 1024, 8 << 20
	random := rand.New(rand.NewPCG(1, uint64(size)))
	word := func() string { return words[random.IntN(len(words))] }
	var all []byte
	for range min(most, max(2, totalBytes/size)) {
		end := len(all) + size
		for len(all) < end {
			all = fmt.Appendf(all, `{"id":"%012x","user":%d,"at":%d,"item":"%s %s","count":%d,"price":%.2f,"paid":%t,"note":"%s %s %s"},`,
				random.Uint64()>>16, random.IntN(1e6), 1_700_000_000+random.IntN(1e6), word(), word(),
				1+random.IntN(9), 500*random.Float64(), random.IntN(4) > 0, word(), word(), word())
		}
		all = all[:end]
	}
	return all
}
