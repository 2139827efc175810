package consumer

// fifo is a queue on a ring that grows as needed.
type fifo[T any] struct {
	ring       []T // its length is a power of two
	head, size int
}

func (f *fifo[T]) push(item T) {
	if f.size == len(f.ring) {
		grown := make([]T, max(2*f.size, 8))
		copy(grown[copy(grown, f.ring[f.head:]):], f.ring[:f.head])
		f.ring, f.head = grown, 0
	}
	f.ring[(f.head+f.size)&(len(f.ring)-1)] = item
	f.size++
}

// pop needs a queue that is not empty.
func (f *fifo[T]) pop() (item T) {
	item, f.ring[f.head] = f.ring[f.head], item
	f.head = (f.head + 1) & (len(f.ring) - 1)
	f.size--
	return item
}
