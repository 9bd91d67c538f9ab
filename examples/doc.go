// Package examples holds the tests that follow each example's README.
package examples
