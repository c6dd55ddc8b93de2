/* SPDX-License-Identifier: MIT */

/*
 * Matrix products. Each store's value is expanded into a sum of terms: a fixed factor, times up to
 * two loads, summed over a scope. That is the same whether the source kept the sum in a variable or
 * in memory, and wherever it put alpha. The terms then become steps over the whole of C.
 *
 * Running the steps one after another is right because each element still meets them in the order
 * of the source: all stores go to C[I][J], no element of C is read but the one being written, and
 * every loop has one role, so that a loop over K holds nothing but additions. The recipe checks
 * the rest: that the elements of C are distinct, and apart from all else that is read.
 */

#include "rewrite.h"
#include "runtime/format.h"
#include <array>
#include <llvm/IR/IntrinsicInst.h>

using namespace llvm;

namespace phased
{
namespace
{

constexpr const char *NO_PRODUCT = "what it stores is not a sum of products of two matrices";
constexpr const char *CARRIED = "a round depends on an earlier one, other than by adding to a sum";
constexpr const char *TWO_RESULTS = "it stores to more than one matrix";

/* A bound on the work of expanding one nest, since values that are shared get expanded anew. */
constexpr unsigned EXPANSIONS_MAX = 500;

/* To beat the original loops: multiplications in all, along each side, and of each element. */
struct Threshold {
	uint64_t work, side;
	int64_t reuse;
};

/* Packing an element costs a few multiplications of a scalar loop, or a dozen of a vector one. */
constexpr Threshold OVER_SCALARS{ 1 << 15, 4, 3 }, OVER_VECTORS{ 1 << 18, 14, 13 };

struct Read {
	Value *source; /* a load, the phi that holds a sum so far, or none for C as it is now */
	Polynomial address;

	bool operator==(const Read &other) const
	{
		return source == other.source && address == other.address;
	}
};

struct Term {
	const Scope *scope;
	Factor factor = {};
	std::vector<Read> reads = {};
};

using Sum = std::vector<Term>;

bool is_multiply_add(const Value *value)
{
	const auto *call = dyn_cast<IntrinsicInst>(value);

	return call && (call->getIntrinsicID() == Intrinsic::fmuladd ||
	                call->getIntrinsicID() == Intrinsic::fma);
}

Sum operator+(Sum a, const Sum &b)
{
	append_range(a, b);
	return a;
}

Sum operator-(Sum sum)
{
	for (Term &term : sum)
		term.factor.negative ^= true;
	return sum;
}

/* Expands values into sums. */
class Expander
{
public:
	explicit Expander(Space &space) : space_(space), nest_(space.nest)
	{
	}

	bool reassociable = true; /* all additions so far say so themselves */

	/* What the element that is being stored is known to hold already. */
	Read held{};

	Sum expand(Value *value, const Scope *scope)
	{
		value = nest_.resolve(value, scope);
		if (++expansions_ > EXPANSIONS_MAX)
			throw Refusal{ NO_PRODUCT, value };
		if (value == Constant::getNullValue(value->getType()))
			return {};
		if (nest_.is_fixed(value))
			return { { scope, { false, { value } } } };

		if (value == held.source)
			return { { scope, {}, { { nullptr, held.address } } } };

		auto *instruction = cast<Instruction>(value);
		const Scope *home =
			nest_.scope_of(nest_.analyses.loops.getLoopFor(instruction->getParent()));

		if (!scope->is_within(home))
			return total(value, home, scope);
		if (Value *condition = nest_.choice_of(value))
			return choose(value, condition, scope);
		if (nest_.carrier_of(value))
			return { { scope, {}, { { value, 0 } } } };
		if (auto *load = dyn_cast<LoadInst>(value))
			return read(*load, scope);
		return compute(*instruction, scope);
	}

	/* The phi that a value feeds for its loop's next round. */
	PHINode *accumulator(Value *value, const Loop &loop) const
	{
		for (PHINode &phi : loop.getHeader()->phis())
			if (nest_.resolve(next_value(&phi, loop)) == value)
				return &phi;
		return nullptr;
	}

	/* What all rounds of a loop add to its accumulator. */
	Sum increments(PHINode &phi, const Scope *body)
	{
		Sum sum = expand(next_value(&phi, *body->loop), body);
		auto self = find_if(sum, [&](const Term &term) {
			return term.scope == body && term.factor == Factor{} &&
			       term.reads == std::vector<Read>{ { &phi, 0 } };
		});

		if (self == sum.end())
			throw Refusal{ CARRIED, next_value(&phi, *body->loop) };
		sum.erase(self);
		return sum;
	}

private:
	/* A value after the loop that makes it. */
	Sum total(Value *value, const Scope *body, const Scope *scope)
	{
		PHINode *phi = accumulator(value, *body->loop);

		if (!phi || body->parent != scope)
			throw Refusal{ NO_PRODUCT, value };
		return expand(initial_value(phi, *body->loop), scope) + increments(*phi, body);
	}

	/* What both arms have in common does not depend on the condition. */
	Sum choose(Value *value, Value *condition, const Scope *scope)
	{
		const Scope *yes = nest_.arm(scope, condition, true),
			    *no = nest_.arm(scope, condition, false);

		Sum first = expand(value, yes), second = expand(value, no);

		for (Term &term : first) {
			auto twin = find_if(second, [&](const Term &other) {
				return term.scope == yes && other.scope == no &&
				       term.factor == other.factor && term.reads == other.reads;
			});

			if (twin != second.end()) {
				term.scope = scope;
				second.erase(twin);
			}
		}
		return first + second;
	}

	Sum read(LoadInst &load, const Scope *scope)
	{
		try {
			return {
				{ scope,
				  {},
				  { { &load, space_.address(load.getPointerOperand(), scope) } } }
			};
		} catch (const Undecided &undecided) {
			return choose(&load, undecided.condition, scope);
		}
	}

	Sum compute(Instruction &instruction, const Scope *scope)
	{
		auto operand = [&](unsigned i) { return expand(instruction.getOperand(i), scope); };

		if (is_multiply_add(&instruction) || instruction.getOpcode() == Instruction::FAdd ||
		    instruction.getOpcode() == Instruction::FSub)
			reassociable &= instruction.hasAllowReassoc();
		if (is_multiply_add(&instruction))
			return multiply(instruction, scope) + operand(2);

		switch (instruction.getOpcode()) {
		case Instruction::FAdd:
			return operand(0) + operand(1);
		case Instruction::FSub:
			return operand(0) + -operand(1);
		case Instruction::FNeg:
			return -operand(0);
		case Instruction::FMul:
			return multiply(instruction, scope);
		case Instruction::FDiv:
			return scale(operand(0), instruction, 1, &Factor::over);
		case Instruction::FPExt:
		case Instruction::FPTrunc:
			throw Refusal{ "it mixes precisions", &instruction };
		default:
			throw Refusal{ NO_PRODUCT, &instruction };
		}
	}

	Sum scale(Sum sum, Instruction &instruction, unsigned by,
	          std::vector<Value *> Factor::*side)
	{
		if (!nest_.is_fixed(instruction.getOperand(by)))
			throw Refusal{ NO_PRODUCT, &instruction };
		for (Term &term : sum)
			(term.factor.*side).push_back(instruction.getOperand(by));
		return sum;
	}

	/* Sums are not multiplied out: (a - m) * (b - m) would lose its digits. */
	Sum multiply(Instruction &instruction, const Scope *scope)
	{
		for (unsigned i : { 0, 1 })
			if (nest_.is_fixed(instruction.getOperand(i)))
				return scale(expand(instruction.getOperand(1 - i), scope),
				             instruction, i, &Factor::times);

		Sum product;

		for (const Term &x : cases(instruction.getOperand(0), scope))
			for (Term y : cases(instruction.getOperand(1), x.scope)) {
				y.factor.negative ^= x.factor.negative;
				append_range(y.factor.times, x.factor.times);
				append_range(y.factor.over, x.factor.over);
				append_range(y.reads, x.reads);
				product.push_back(y);
			}
		return product;
	}

	/* One term, or one for each arm of a condition. */
	Sum cases(Value *value, const Scope *scope)
	{
		Sum sum = expand(value, scope);
		bool exclusive = sum.size() == 2 && sum[0].scope != sum[1].scope &&
		                 sum[0].scope->condition &&
		                 sum[0].scope->parent == sum[1].scope->parent &&
		                 sum[0].scope->condition == sum[1].scope->condition;

		if (exclusive ? sum[0].scope->parent != scope
		              : sum.size() != 1 || sum[0].scope != scope)
			throw Refusal{ NO_PRODUCT, value };
		return sum;
	}

	Space &space_;
	Nest &nest_;
	unsigned expansions_ = 0;
};

/* The depths of the variables that play I, J and K. */
using Roles = std::array<Symbol, 3>;

struct Step {
	step_kind kind;
	const Scope *scope;
	Roles roles;
	Factor factor = {};
	std::vector<Polynomial> reads = {};
};

struct Store {
	size_t index; /* among the nest's statements */
	Instruction *instruction;
	const Scope *scope;
	Polynomial address;
	Value *value;
};

Polynomial by_roles(const Polynomial &address, const Roles &roles)
{
	return address.map([&](Symbol symbol) {
		return Polynomial::of(symbol < roles.size() ? find(roles, symbol) - roles.begin()
		                                            : symbol);
	});
}

class Product
{
public:
	explicit Product(Space &space) : space_(space), nest_(space.nest), expander_(space)
	{
		for (const Statement &statement : nest_.statements)
			if (auto *store = dyn_cast<StoreInst>(statement.store))
				type_ = store->getValueOperand()->getType();
		if (!type_ || !(type_->isFloatTy() || type_->isDoubleTy()))
			throw Refusal{ "it stores no matrix of float or double" };
		for (size_t i = 0; i < nest_.statements.size(); i++)
			add(read_store(i));
		if (none_of(steps_, [](const Step &step) { return step.kind == STEP_MULTIPLY; }))
			throw Refusal{ NO_PRODUCT };
		if (!nest_.results().empty())
			throw Refusal{ "a value from inside it is used afterwards",
				       nest_.results().front() };
	}

	void rewrite()
	{
		const Step &last = *find_if(reverse(steps_), [](const Step &step) {
			return step.kind == STEP_MULTIPLY;
		});
		const Threshold &threshold = runs_on_vectors(last) ? OVER_VECTORS : OVER_SCALARS;
		Rewrite rewrite(space_);

		rewrite.require_size(last.scope, threshold.work, threshold.side);
		if (steps_.size() > PLAN_STEPS_MAX)
			throw Refusal{ "it has too many parts" };
		if (!expander_.reassociable && !may_reorder_sums())
			throw Refusal{
				"that would reorder its sums; allow it with -mllvm -phased-reorder-sums"
			};

		rewrite.put(element_size());
		rewrite.put(threshold.reuse);
		rewrite.put(result_);
		rewrite.put(static_cast<int64_t>(steps_.size()));
		for (const Step &step : steps_) {
			rewrite.put(step.kind);
			rewrite.put(step.scope);
			for (Symbol depth : step.roles)
				rewrite.put(int64_t{ depth });
			rewrite.put(step.factor);
			for (const Polynomial &address : step.reads)
				rewrite.put(address);
		}
		rewrite.begin("phased_product", rewrite.builder.getInt32Ty());
		rewrite.finish();
	}

private:
	int64_t element_size() const
	{
		return type_->isFloatTy() ? sizeof(float) : sizeof(double);
	}

	/* Whether the compiler can do well by the innermost loop. */
	bool runs_on_vectors(const Step &step) const
	{
		Symbol role = find(step.roles, 2) - step.roles.begin();
		auto is_along = [&](const Polynomial &address) {
			return !address.has(role) || address.slope(role) == element_size() ||
			       address.slope(role) == -element_size();
		};

		return (role != ROLE_K || expander_.reassociable) && is_along(result_) &&
		       all_of(step.reads, is_along);
	}

	Store read_store(size_t index)
	{
		auto [instruction, scope] = nest_.statements[index];
		auto *store = dyn_cast<StoreInst>(instruction);
		auto *fill = dyn_cast<MemSetInst>(instruction);

		if (store && store->getValueOperand()->getType() == type_)
			return { index, store, scope,
				 space_.address(store->getPointerOperand(), scope),
				 nest_.resolve(store->getValueOperand()) };
		if (!fill ||
		    fill->getValue() != Constant::getNullValue(fill->getValue()->getType()))
			throw Refusal{ TWO_RESULTS, instruction };
		return { index, fill, nest_.elements(scope, fill->getLength(), element_size()),
			 space_.address(fill->getRawDest(), scope) +
			         Polynomial::of(scope->depth) * element_size(),
			 Constant::getNullValue(type_) };
	}

	/* The first store says which of its variables is I and which J. */
	Roles roles_of(const Store &store)
	{
		Roles roles{ 0, 1, 2 };

		do {
			if (!store.address.has(roles[ROLE_I]) ||
			    !store.address.has(roles[ROLE_J]) || store.address.has(roles[ROLE_K]))
				continue;
			if (store.index == 0)
				result_ = by_roles(store.address, roles);
			if (by_roles(store.address, roles) == result_)
				return roles;
		} while (std::next_permutation(roles.begin(), roles.end()));
		throw Refusal{ store.index == 0 ? NO_PRODUCT : TWO_RESULTS, store.instruction };
	}

	void add(Store store)
	{
		if (!steps_.empty() && steps_.back().kind == STEP_MIRROR)
			throw Refusal{ TWO_RESULTS, store.instruction };

		Roles roles = roles_of(store);

		if (store.index > 0 && store.value == previous_.value &&
		    store.scope == previous_.scope && store.scope->depth == 2 &&
		    store.address != previous_.address) {
			add(Step{ STEP_MIRROR, store.scope, roles_of(previous_) });
			return;
		}

		Sum sum = value_of(store);

		begin_sum(store, roles, sum);
		for (const Term &term : sum)
			add(multiplication(term, roles, store));
		previous_ = store;
	}

	/*
	 * Where a running sum is stored in every round, only the last store counts, and it wipes
	 * out what others in the loop add. Its start is often what was just stored there, and may
	 * then be read back.
	 */
	Sum value_of(Store &store)
	{
		const Scope *body = store.scope;
		PHINode *phi = body->loop && !store.address.has(body->depth - 1)
		                       ? expander_.accumulator(store.value, *body->loop)
		                       : nullptr;

		if (phi)
			store.scope = body->parent;

		bool follows = store.index > 0 && store.scope->depth == 2 &&
		               store.address == previous_.address &&
		               store.scope->is_within(previous_.scope);

		expander_.held = { follows ? previous_.value : nullptr, store.address };
		if (!phi)
			return expander_.expand(store.value, body);

		for (const Statement &other : nest_.statements)
			if (other.store != store.instruction && other.scope->is_within(body))
				throw Refusal{ CARRIED, other.store };

		Value *start = nest_.resolve(initial_value(phi, *body->loop));
		Sum sum = expander_.increments(*phi, body);

		if (start == expander_.held.source)
			return sum + Sum{ { store.scope, {}, { { nullptr, store.address } } } };
		return sum + expander_.expand(start, store.scope);
	}

	/* Whether a term is of the element that is being stored, as it was just before. */
	bool is_own(const Term &term, const Store &store) const
	{
		if (term.reads.size() != 1 || term.reads[0].address != store.address)
			return false;

		auto *load = cast_or_null<Instruction>(term.reads[0].source);

		return !load || (nest_.feeds(load, store.index) &&
		                 nest_.analyses.loops.getLoopFor(load->getParent()) ==
		                         store.scope->level(store.scope->depth - 1)->loop);
	}

	/* Takes out the term that is not summed over K, and makes it a step unless it is just C. */
	void begin_sum(const Store &store, const Roles &roles, Sum &sum)
	{
		auto is_start = [](const Term &term) { return term.reads.size() < 2; };
		Term start{ store.scope, { false, { Constant::getNullValue(type_) } } };

		if (auto found = find_if(sum, is_start); found != sum.end()) {
			start = *found;
			sum.erase(found);
		}

		/* Another matrix may turn out to be C, which is harmless before any store. */
		bool own = is_own(start, store);
		step_kind kind = own || store.index == 0 ? STEP_SCALE : STEP_COPY;
		Step step{ start.reads.empty() ? STEP_FILL : kind, store.scope, roles,
			   start.factor };

		if (start.scope != store.scope)
			throw Refusal{ NO_PRODUCT, store.instruction };
		if (own && start.factor == Factor{})
			return;
		for (const Read &read : start.reads)
			step.reads.push_back(own ? result_ : operand(read, roles, store));
		if (store.scope->depth != 2)
			throw Refusal{ own ? CARRIED : NO_PRODUCT, store.instruction };
		if (!own)
			llvm::erase_if(steps_, [&](const Step &dead) {
				return dead.scope->is_within(step.scope);
			});
		add(step);
	}

	Polynomial operand(const Read &read, const Roles &roles, const Store &store) const
	{
		if (!isa_and_nonnull<LoadInst>(read.source))
			throw Refusal{ CARRIED, store.instruction };
		if (space_.share_base(read.address, store.address))
			throw Refusal{
				"it reads the matrix that it writes, so rounds may depend on each other",
				read.source
			};
		return by_roles(read.address, roles);
	}

	Step multiplication(const Term &term, const Roles &roles, const Store &store) const
	{
		Step step{ STEP_MULTIPLY, term.scope, roles, term.factor };

		for (const Read &read : term.reads)
			step.reads.push_back(operand(read, roles, store));
		if (step.reads.size() != 2 || term.scope->depth != 3)
			throw Refusal{ NO_PRODUCT, store.instruction };
		if (step.reads[0].has(ROLE_J))
			std::swap(step.reads[0], step.reads[1]);

		const Polynomial &a = step.reads[0], &b = step.reads[1];

		if (!a.has(ROLE_I) || !a.has(ROLE_K) || a.has(ROLE_J) || !b.has(ROLE_K) ||
		    !b.has(ROLE_J) || b.has(ROLE_I))
			throw Refusal{ "its indices are not those of a matrix product",
				       store.instruction };
		return step;
	}

	void add(const Step &step)
	{
		for (unsigned role : { ROLE_I, ROLE_J, ROLE_K })
			if (step.roles[role] < step.scope->depth &&
			    roles_.emplace(step.scope->level(step.roles[role]), role)
			                    .first->second != role)
				throw Refusal{ CARRIED };
		steps_.push_back(step);
	}

	Space &space_;
	Nest &nest_;
	Expander expander_;
	Type *type_ = nullptr;
	Polynomial result_;
	Store previous_{};
	std::vector<Step> steps_;
	std::map<const Scope *, unsigned> roles_;
};

bool resembles(const Loop &innermost, unsigned depth)
{
	return depth == 3 && any_of(innermost.blocks(), [](const BasicBlock *block) {
		       return any_of(*block, [](const Instruction &instruction) {
			       return (instruction.getOpcode() == Instruction::FMul ||
			               is_multiply_add(&instruction)) &&
			              isa<Instruction>(instruction.getOperand(0)) &&
			              isa<Instruction>(instruction.getOperand(1));
		       });
	       });
}

} // namespace

const Pattern product_pattern{ "matrix multiply", resembles,
	                       [](Space &space) { Product(space).rewrite(); } };

} // namespace phased
