// Package api holds Cairn's documents, messages and status as plain types.
//
// It is the vocabulary that users, providers and the control plane share. It
// imports only the standard library and knows nothing of storage or transport.
package api
