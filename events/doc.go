// Package events holds a sample Lambda event for each type of message, and the
// tests that feed them to their handlers. It has no code of its own.
package events
