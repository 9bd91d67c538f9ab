package api

import "errors"

// The ways in which a stack cannot be reached. An error from AWS wraps the one
// that applies, so a caller can say what to do in one line.
var (
	// ErrNoTable says that the stack's table is not in this account and region.
	ErrNoTable = errors.New("no such table")
	// ErrNoQueue says that a queue is not in this account and region.
	ErrNoQueue = errors.New("no such queue")
	// ErrNoCredentials says that AWS credentials are missing, expired or not recognised.
	ErrNoCredentials = errors.New("no usable AWS credentials")
	// ErrDenied says that the credentials are good and lack a permission.
	ErrDenied = errors.New("permission denied")
)
