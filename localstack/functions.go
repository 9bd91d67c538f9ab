package localstack

import "context"

// startFunctions runs the handlers until the stack is closed.
func (s *Stack) startFunctions(ctx context.Context, opts Options) {
	r := newRunner(ctx, s.AWS, opts)
	s.stops = append(s.stops, r.stop)
}
