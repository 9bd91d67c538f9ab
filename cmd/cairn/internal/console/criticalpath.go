package console

import "github.com/cairn/cairn/internal/lists"

// markCriticalPath marks the bar that ended last, the neighbour whose end let that one start, and so on
// back. A neighbour is at either end of an edge, since a teardown walks them the other way.
func markCriticalPath(bars []bar, resources []resource) {
	rows := lists.ByKey(resources, func(r resource) string { return r.Name })
	// Both are by declared name: an edge of a forEach is one of each of its instances.
	named, needing := map[string][]*bar{}, map[string][]*bar{}
	var last *bar
	for i := range bars {
		b, row := &bars[i], rows[bars[i].Name]
		named[row.Declared] = append(named[row.Declared], b)
		for _, parent := range row.DependsOn {
			needing[parent] = append(needing[parent], b)
		}
		last = endsLater(last, b)
	}
	for last != nil {
		last.Critical = true
		row := rows[last.Name]
		awaited := lastToEndBefore(last, needing[row.Declared], nil)
		for _, parent := range row.DependsOn {
			awaited = lastToEndBefore(last, named[parent], awaited)
		}
		last = awaited
	}
}

// lastToEndBefore returns whichever of best and others ended last, and before b started.
func lastToEndBefore(b *bar, others []*bar, best *bar) *bar {
	for _, other := range others {
		if !other.Critical && !other.End.IsZero() && !other.End.After(b.Start) {
			best = endsLater(best, other)
		}
	}
	return best
}

// endsLater takes a bar that has not ended for the latest, and of two such the first.
func endsLater(a, b *bar) *bar {
	switch {
	case a == nil:
		return b
	case a.End.IsZero():
		return a
	case b.End.IsZero(), !b.End.Before(a.End):
		return b
	}
	return a
}
