// Package docs holds the tests that keep every Markdown page of the project true.
//
// Command lines are checked against the command tree in cmd/cairn's own tests,
// since nothing outside it can see that tree.
package docs
