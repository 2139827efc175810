package consumer

import "strings"

const maxHeadroom = 32 << 20

// headroom spaces out garbage collections while a consumer is busy. Frames
// cannot be reused, since the application may keep a body. With a quick handler
// the live heap is then a few megabytes, so the collector would run hundreds of
// times a second and take a third of the consumer's time. A block that is never
// read or written raises the collector's goal without touching the process's
// settings. It is guarded by engine.mu.
type headroom struct {
	size     int
	block    strings.Builder // unlike make, it leaves the memory untouched
	turnover int             // bytes fetched since the last review
}

// newHeadroom stays within a fraction of the memory that the consumer may use anyway.
func newHeadroom(limits FlowControl) headroom {
	return headroom{size: min(limits.TotalBytes/8, maxHeadroom)}
}

func (h *headroom) noteFetch(bytes int) {
	if h.turnover += bytes; h.turnover > h.size {
		h.block.Grow(h.size)
	}
}

// review frees the block when the consumer is no longer busy.
func (h *headroom) review() {
	if h.turnover <= h.size {
		h.block.Reset()
	}
	h.turnover = 0
}
