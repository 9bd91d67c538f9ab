// Package sim is a deterministic simulation of a stack: the real handlers, on a
// table and queues in memory, with a virtual clock. Only tests use it.
//
// One seed decides everything: which faults there are, what users, providers
// and appliers do, and the order in which concurrent calls take effect.
//
// It judges from outside, by what providers were sent, what exists in their
// world and what users can read. It must not know how a run is stored or
// decided; only the trace looks inside items, to explain a failure.
//
//	sim.go                    the story of one seed
//	scheduler.go              the clock, and tasks that take turns
//	climate.go                what a seed draws: its faults and its features
//	cloud.go, lambda.go       DynamoDB, SQS and Lambda, with their faults
//	provider.go, applier.go   those who make things
//	cluster.go                Namespaces, objects that are taken over, and one that is only read
//	document.go, edit.go      random graphs and their edits
//	naming.go, write.go       renames; a document as its user writes it
//	user.go                   commands
//	check.go                  plans, reads, and what is handed back to providers
//	world.go, unasked.go      the checks on each request as it arrives
//	audit.go, expect.go       the checks at rest
//	review.go                 a plan beside what its apply did
//
// Each of the other files has one feature, and the checks on that.
package sim
