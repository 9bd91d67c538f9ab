package descriptor

import (
	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// Tree is the Merkle tree of a share, leaves first. It lets a provider that sees
// one resource at a time, and keeps nothing, compute the digest of its whole share.
type Tree [][]string

// NewTree hashes a share, which has at least one proposal.
func NewTree(share []api.Proposal) Tree {
	level := lists.Map(share, leaf)
	tree := Tree{level}
	for len(level) > 1 {
		above := make([]string, (len(level)+1)/2)
		for i := range above {
			above[i] = join(level[2*i], sibling(level, 2*i))
		}
		tree, level = append(tree, above), above
	}
	return tree
}

// Root returns the share's digest.
func (t Tree) Root() string { return t[len(t)-1][0] }

// Proof returns the digests that lead from one proposal to the root.
func (t Tree) Proof(index int) []string {
	var proof []string
	for _, level := range t[:len(t)-1] {
		proof, index = append(proof, sibling(level, index)), index/2
	}
	return proof
}

// climb returns the root that a proposal and its proof lead to.
func climb(p api.Proposal, index int, proof []string) string {
	digest := leaf(p)
	for _, other := range proof {
		if index%2 == 0 {
			digest = join(digest, other)
		} else {
			digest = join(other, digest)
		}
		index /= 2
	}
	return digest
}

// A leaf starts with a brace and a join with a digit or a letter, so neither can pass for the other.
func leaf(p api.Proposal) string { return Sum(Canonical(p)) }

func join(left, right string) string { return Sum([]byte(left + " " + right)) }

// sibling is empty for the last of an odd number.
func sibling(level []string, index int) string {
	if index^1 < len(level) {
		return level[index^1]
	}
	return ""
}
