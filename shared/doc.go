// Package shared holds no code. The packages below it are Cairn's logic, one
// concept each, and its test holds their imports to an order of layers.
package shared
