package python

import (
	"fmt"
	"strings"
)

// output keeps the start and the end of a stream. The end is where a traceback
// or an answer is.
type output struct {
	limit      int
	head, tail []byte
	total      int64
}

func (o *output) Write(p []byte) (int, error) {
	o.total += int64(len(p))
	n := min(len(p), o.limit/2-len(o.head))
	o.head = append(o.head, p[:n]...)
	o.tail = append(o.tail, p[n:]...)
	if extra := len(o.head) + len(o.tail) - o.limit; extra > 0 {
		o.tail = o.tail[:copy(o.tail, o.tail[extra:])]
	}
	return len(p), nil
}

func (o *output) String() string {
	var note string
	if dropped := o.total - int64(len(o.head)+len(o.tail)); dropped > 0 {
		note = fmt.Sprintf("\n[%d bytes cut here: the limit is %d. Print less.]\n", dropped, o.limit)
	}
	return strings.ToValidUTF8(string(o.head)+note+string(o.tail), "\uFFFD")
}
