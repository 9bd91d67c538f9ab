package run

import "cmp"

// A report that is dated in the future counts as sent when the queue took it. The queue
// counts only milliseconds, so within one the sender's own dates must give the order.

// Dating is when a report was sent.
type Dating struct {
	// Sent is when it counts as sent, and Dated the date that it bears, if that was in the future.
	Sent  Time `cbor:"1,keyasint,omitempty"`
	Dated Time `cbor:"2,keyasint,omitempty"`
}

// Compare puts two reports in the order in which they were sent.
func (d Dating) Compare(other Dating) int {
	return cmp.Or(cmp.Compare(d.Sent, other.Sent), cmp.Compare(d.Dated, other.Dated))
}

// maxNudge keeps a report within half a millisecond of when it counts as sent.
const maxNudge = 499_999

// beside returns when a report counts as sent. If it is misdated into the same millisecond as first,
// it is nudged from there, by a nanosecond for each microsecond between their dates.
func (d Dating) beside(first Dating) Time {
	if d.Dated == 0 || first.Dated == 0 || d.Sent != first.Sent {
		return d.Sent
	}
	nudge := Time(d.Dated.Sub(first.Dated).Microseconds()) + Time(cmp.Compare(d.Dated, first.Dated))
	return d.Sent + min(max(nudge, -maxNudge), maxNudge)
}

// place returns when a report on the operation counts as sent. The first to be heard of a millisecond keeps its time.
func (op *Op) place(d Dating) Time {
	if d.Dated != 0 && d.Sent > op.Misdated.Sent {
		op.Misdated = d
	}
	return d.beside(op.Misdated)
}
