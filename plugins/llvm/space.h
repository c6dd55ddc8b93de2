/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A nest's integers and addresses as polynomials in its loops' variables and in fixed values.
 *
 * A polynomial always equals its value modulo 2^width. Where that is not enough (the value is
 * extended, compared or divided), the scope gains the assumption that the polynomial stays in the
 * range of the type. The recipe checks that with the actual numbers, so an index that would wrap
 * sends the program to the original loops.
 */

#include "nest.h"
#include "polynomial.h"
#include <optional>
#include <set>

namespace llvm
{
class SCEV;
class SCEVAddRecExpr;
} // namespace llvm

namespace phased
{

struct Meaning {
	enum Kind {
		VARIABLE,
		VALUE,   /* sign-extended */
		ROUND,   /* of a loop around the nest, from 0 */
		CARRIED, /* a phi whose step is being worked out */
		MINIMUM,
		MAXIMUM,
		QUOTIENT,
	} kind;
	llvm::Value *value = nullptr;
	const llvm::Loop *loop = nullptr;
	std::vector<Polynomial> operands = {};
};

struct Region {
	/* Where the scope brings in a variable, that goes from `first` to `last`. */
	Polynomial first, last;
	int step = 1;

	/* All are linear in the variables, and say that a polynomial is at least 0. */
	std::set<Polynomial> bounds;      /* on a variable, or on the difference of two */
	std::set<Polynomial> assumptions; /* about all points within the bounds */
};

/* Thrown where a value turns on a condition that the scope leaves open. */
struct Undecided : Refusal {
	llvm::Value *condition;
};

class Space
{
public:
	explicit Space(Nest &of);

	Nest &nest;

	/* What a phi of the outermost loop is to stand for in addresses. No region depends on it.
	 */
	std::map<llvm::Value *, llvm::Value *> substitutes;

	/* Linear in the variables. */
	Polynomial address(llvm::Value *pointer, const Scope *scope);

	const Region &region(const Scope *scope);

	/* The scopes that have assumptions, in the order of their first. */
	const std::vector<const Scope *> &assuming() const;

	const Meaning &meaning(Symbol symbol) const;
	bool is_fixed(const Polynomial &polynomial) const;

	/* Whether two addresses derive from one pointer. */
	bool share_base(const Polynomial &a, const Polynomial &b) const;

private:
	enum class Need {
		EXACT,
		SUFFICIENT
	};

	Polynomial lift(llvm::Value *value, const Scope *scope);
	Polynomial lift(const llvm::SCEV *expression, const Scope *scope);
	Polynomial lift_opaque(llvm::Value *value, const Scope *scope);
	Polynomial lift_extreme(const llvm::SCEV *expression, const Scope *scope);
	std::optional<Polynomial> lift_clamp(llvm::Value *value, const Scope *scope);
	Polynomial extreme(Meaning::Kind kind, const std::vector<Polynomial> &operands);
	Polynomial excess(const llvm::ICmpInst &comparison, const Scope *scope);
	Polynomial exact(const llvm::SCEV *expression, bool is_signed, const Scope *scope);
	Polynomial quotient(const Polynomial &dividend, const Polynomial &divisor,
	                    const Scope *scope);
	Polynomial round_of(const llvm::Loop *loop, const Scope *scope);
	Polynomial intern(const Meaning &meaning);

	void bound_loop(const Scope *scope, Region &region);
	void choose_variable(const Scope *scope, Region &region);
	Polynomial count_loop(const Scope *scope, Region &region);
	Polynomial count_elements(const Scope *scope);
	Polynomial count_plainly(const Scope *scope, Region &region);
	void bound_condition(llvm::Value *condition, bool holds, const Scope *scope,
	                     Region &region);
	void bound(const Polynomial &polynomial, Region &region);
	void assume(const Polynomial &polynomial, const Scope *scope);
	void assume_range(const Polynomial &value, unsigned width, bool is_signed,
	                  const Scope *scope);

	std::vector<Polynomial> alternatives(const Polynomial &polynomial,
	                                     Meaning::Kind kind) const;
	std::vector<Polynomial> conjuncts(const Polynomial &polynomial, Need need) const;
	bool is_linear(const Polynomial &polynomial) const;

	std::deque<Meaning> meanings_;
	std::map<const Scope *, Region> regions_;
	std::vector<const Scope *> assuming_;
	std::set<llvm::Value *> carried_;
};

} // namespace phased
