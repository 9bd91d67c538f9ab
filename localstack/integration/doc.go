// Package integration is the one suite that drives a whole stack from outside,
// through SQS and the public packages, on any endpoint.
//
// With no variables set it starts the embedded emulator. CAIRN_TEST_ENDPOINT and
// CAIRN_TEST_STACK point it at a stack that exists on another emulator, whose
// functions it runs in process unless CAIRN_TEST_DEPLOYED=1 says that they are
// deployed there.
//
// Every AWS call that the scenarios make or cause is recorded under its role, and
// the last test holds the templates' IAM policies to those calls. So a new kind
// of call needs a scenario here as well as a permission.
package integration
