/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Puts a call to a recipe before a nest, which stays as it is:
 *
 *   if (large enough && premises && recipe(plan, parameters...)) ...; else the nest;
 *
 * A pattern first writes its plan, which may still be refused, and then calls begin(), which is
 * the first change to the function.
 */

#include "space.h"
#include <llvm/IR/IRBuilder.h>

namespace phased
{

/* A product of fixed reals. */
struct Factor {
	bool negative = false;
	std::vector<llvm::Value *> times = {}, over = {};

	bool operator==(const Factor &other) const
	{
		return negative == other.negative && times == other.times && over == other.over;
	}
};

class Rewrite
{
public:
	explicit Rewrite(Space &space);

	llvm::IRBuilder<> builder;

	/* These add to the plan; see runtime/format.h. */
	void put(int64_t word);
	void put(const Polynomial &form);
	void put(const Scope *scope);
	void put(const Factor &real);

	/* The recipe is not called unless the loops around this scope make so much work. */
	void require_size(const Scope *scope, uint64_t work, uint64_t side);

	/* Returns the recipe's result. The builder is left where that is not 0. */
	llvm::Value *begin(llvm::StringRef recipe, llvm::Type *result);

	/* Goes on after the nest. `results` stand in for those of the nest. */
	void finish(const std::map<llvm::Value *, llvm::Value *> &results = {});

	llvm::Value *emit(llvm::Value *fixed);
	llvm::Value *emit(const Polynomial &fixed);
	llvm::BasicBlock *new_block(const char *name);
	llvm::Type *pointer_to(llvm::Type *type);

private:
	void encode(const Polynomial &form, std::vector<uint64_t> &words);
	int64_t number(const Scope *scope);
	std::vector<uint64_t> encode_plan();
	llvm::Value *emit(const Meaning &meaning);
	llvm::Value *emit(const Factor &real);
	llvm::Value *emit_round(const llvm::Loop &loop);
	llvm::Value *emit_constant(llvm::Constant *contents);
	void check(llvm::Value *condition, bool likely);
	void check_size();
	void close_nest();
	bool is_known_outside(const Polynomial &fixed) const;

	Space &space_;
	llvm::Loop &root_;
	std::vector<uint64_t> words_;
	std::vector<const Scope *> scopes_;
	std::vector<Symbol> integers_;
	std::vector<Factor> reals_;
	std::vector<Polynomial> sides_; /* rounds of the loops whose bounds are fixed */
	unsigned depth_ = 0;
	uint64_t work_min_ = 0, side_min_ = 0;
	llvm::BasicBlock *original_ = nullptr, *after_ = nullptr;
	std::map<const void *, llvm::Value *> emitted_;
};

/* A pattern and its recipe. To add one, write a file and list it in plugin.cc. */
struct Pattern {
	const char *name;

	/* Cheap. It says which nests are worth a closer look, and a remark if they are left. */
	bool (*resembles)(const llvm::Loop &innermost, unsigned depth);

	/* Rewrites the nest, or throws a Refusal and has changed nothing. */
	void (*rewrite)(Space &space);
};

extern const Pattern product_pattern, stencil_pattern;

/* Whether the user has let sums be reordered throughout. */
bool may_reorder_sums();

} // namespace phased
