package applier

// NewOn is New on a table and queues of the test's choosing.
var NewOn = newApplier
