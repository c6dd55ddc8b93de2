/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A loop nest as structured code: a tree of scopes, and the stores in them, in the order of the
 * source. Reading a nest changes nothing.
 *
 * A value is "fixed" if it is the same throughout the nest and can be had before it. A branch on a
 * fixed value is taken to go the way that leads to the work; that becomes a premise of the rewrite.
 */

#include <deque>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Instructions.h>
#include <map>

namespace llvm
{
class AAResults;
class PostDominatorTree;
class ScalarEvolution;
} // namespace llvm

namespace phased
{

/* Thrown where a nest is not what a pattern needs. It never passes through LLVM's own frames. */
struct Refusal {
	const char *reason;
	const llvm::Value *culprit = nullptr;
};

struct Analyses {
	llvm::LoopInfo &loops;
	llvm::DominatorTree &dominators;
	llvm::PostDominatorTree &post_dominators;
	llvm::ScalarEvolution &evolution;
	llvm::AAResults &aliases;
};

/* The body of a loop, one arm of a condition, or the elements of a memset or memcpy. */
struct Scope {
	const Scope *parent = nullptr; /* none for the outside of the nest */
	unsigned depth = 0;            /* how many variables it has */
	llvm::Loop *loop = nullptr;
	llvm::Value *condition = nullptr;
	bool holds = false;
	llvm::Value *bytes = nullptr;
	unsigned element_size = 0;

	bool is_within(const Scope *other) const;

	/* The scope that brings in a variable; 0 is the outermost. */
	const Scope *level(unsigned variable) const;
};

struct Statement {
	llvm::Instruction *store; /* or a memset or memcpy */
	const Scope *scope;
};

class Nest
{
public:
	Nest(llvm::Loop &outermost, Analyses &known);

	llvm::Loop &root;
	Analyses &analyses;
	std::vector<Statement> statements;
	std::vector<std::pair<llvm::Value *, bool>> premises; /* each may rely on those before */

	/* Loads that are taken to be fixed, on condition that nothing is stored there. */
	std::vector<llvm::LoadInst *> unproven;

	bool is_fixed(llvm::Value *value) const;

	/* Looks through the phis and selects that have but one outcome in the scope. */
	llvm::Value *resolve(llvm::Value *value, const Scope *scope = nullptr) const;

	/* The condition on which an unresolved phi or select turns, if there is one. */
	llvm::Value *choice_of(llvm::Value *value) const;

	/* The loop of the nest around which a phi carries its value, if it does. */
	llvm::Loop *carrier_of(llvm::Value *value) const;

	const Scope *scope_of(const llvm::Loop *loop) const;
	const Scope *arm(const Scope *parent, llvm::Value *condition, bool holds);
	const Scope *elements(const Scope *parent, llvm::Value *bytes, unsigned element_size);

	/* Whether a load comes before a statement, with no other statement between them. */
	bool feeds(const llvm::Instruction *load, size_t statement) const;

	/* The values that are used after the nest, and are not fixed. */
	std::vector<llvm::Instruction *> results() const;

private:
	using Edge = std::pair<const llvm::BasicBlock *, const llvm::BasicBlock *>;

	void walk(Edge edge, const llvm::BasicBlock *end, const Scope *scope);
	Edge walk_loop(llvm::Loop &loop, const Scope *scope);
	Edge walk_branch(llvm::BranchInst &branch, const Scope *scope);
	void read_block(llvm::BasicBlock &block, const Scope *scope);
	bool stays_the_same(llvm::Instruction &instruction, const Scope *scope);
	unsigned work_behind(Edge edge) const;

	std::deque<Scope> scopes_;
	std::map<const llvm::BasicBlock *, const Scope *> blocks_;
	std::map<Edge, const Scope *> edges_;
	std::map<const llvm::BasicBlock *, llvm::Value *> joins_;
	std::map<const llvm::Instruction *, size_t> statements_before_;
	std::vector<llvm::Instruction *> writers_;
	llvm::SmallPtrSet<const llvm::Value *, 16> fixed_;
	std::map<const llvm::Value *, llvm::Value *> repeats_; /* of an earlier fixed load */
	std::vector<llvm::LoadInst *> fixed_loads_;
};

/* What a phi in a loop's header is in the first round, and in the next. */
llvm::Value *initial_value(llvm::Value *phi, const llvm::Loop &loop);
llvm::Value *next_value(llvm::Value *phi, const llvm::Loop &loop);

} // namespace phased
