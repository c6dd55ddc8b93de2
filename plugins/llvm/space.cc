/* SPDX-License-Identifier: MIT */
#include "space.h"
#include "runtime/format.h"
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/SaveAndRestore.h>

using namespace llvm;

namespace phased
{

/* Wider values are assumed to fit this, which leaves room to add them. */
constexpr unsigned EXACT_BITS = 60;

/* Arithmetic that is narrower than this is written in order to wrap, as in `t & 1`. */
constexpr unsigned INDEX_BITS_MIN = 32;

/* Products of sums grow exponentially, and no address of a matrix has this many terms. */
constexpr size_t TERMS_MAX = 64;

constexpr const char *NOT_LINEAR = "an index or a bound is not linear in the loops' variables";
constexpr const char *ODD_SHAPE = "its bounds make no rectangle, triangle or band";

Space::Space(Nest &of) : nest(of), meanings_(PLAN_VARIABLES, Meaning{ Meaning::VARIABLE })
{
}

const Meaning &Space::meaning(Symbol symbol) const
{
	return meanings_[symbol];
}

const std::vector<const Scope *> &Space::assuming() const
{
	return assuming_;
}

Polynomial Space::intern(const Meaning &meaning)
{
	auto key = [](const Meaning &m) { return std::tie(m.kind, m.value, m.loop, m.operands); };
	Symbol symbol = 0;

	while (symbol < meanings_.size() && key(meanings_[symbol]) != key(meaning))
		symbol++;
	if (symbol == meanings_.size())
		meanings_.push_back(meaning);
	return Polynomial::of(symbol);
}

bool Space::is_fixed(const Polynomial &polynomial) const
{
	return !polynomial.any_symbol([&](Symbol symbol) {
		const Meaning &m = meaning(symbol);

		return m.kind == Meaning::VARIABLE || m.kind == Meaning::CARRIED ||
		       !all_of(m.operands, [&](const Polynomial &p) { return is_fixed(p); });
	});
}

bool Space::is_linear(const Polynomial &polynomial) const
{
	Polynomial rest = polynomial;

	for (Symbol variable = 0; variable < PLAN_VARIABLES; variable++) {
		if (!is_fixed(polynomial.slope(variable)))
			return false;
		rest = rest.with(variable, 0);
	}
	return is_fixed(rest);
}

bool Space::share_base(const Polynomial &a, const Polynomial &b) const
{
	return !(a - b).any_symbol([&](Symbol symbol) {
		return meaning(symbol).value && meaning(symbol).value->getType()->isPointerTy();
	});
}

/* ---- Values ---- */

Polynomial Space::address(Value *pointer, const Scope *scope)
{
	Polynomial result = lift(pointer, scope);

	if (!is_linear(result) || pointer->getType()->getPointerAddressSpace() != 0)
		throw Refusal{ NOT_LINEAR, pointer };
	return result;
}

Polynomial Space::lift(Value *value, const Scope *scope)
{
	return lift(nest.analyses.evolution.getSCEV(value), scope);
}

Polynomial Space::lift(const SCEV *expression, const Scope *scope)
{
	ScalarEvolution &evolution = nest.analyses.evolution;

	if (evolution.getTypeSizeInBits(expression->getType()) > 64)
		throw Refusal{ NOT_LINEAR };
	if (const auto *constant = dyn_cast<SCEVConstant>(expression))
		return constant->getAPInt().getSExtValue();
	if (const auto *unknown = dyn_cast<SCEVUnknown>(expression))
		return lift_opaque(unknown->getValue(), scope);
	if (isa<SCEVZeroExtendExpr, SCEVSignExtendExpr>(expression))
		return exact(cast<SCEVCastExpr>(expression)->getOperand(),
		             isa<SCEVSignExtendExpr>(expression), scope);
	if (const auto *narrowed = dyn_cast<SCEVCastExpr>(expression))
		return lift(narrowed->getOperand(), scope);
	if (isa<SCEVMinMaxExpr>(expression))
		return lift_extreme(expression, scope);
	if (const auto *division = dyn_cast<SCEVUDivExpr>(expression))
		return quotient(exact(division->getLHS(), false, scope),
		                exact(division->getRHS(), false, scope), scope);
	if (const auto *series = dyn_cast<SCEVAddRecExpr>(expression); series && series->isAffine())
		return lift(series->getStart(), scope) +
		       lift(series->getOperand(1), scope) * round_of(series->getLoop(), scope);
	if (!isa<SCEVAddExpr, SCEVMulExpr>(expression))
		throw Refusal{ NOT_LINEAR };

	bool is_sum = isa<SCEVAddExpr>(expression);
	Polynomial result = is_sum ? 0 : 1;

	for (const SCEV *operand : cast<SCEVNAryExpr>(expression)->operands()) {
		result = is_sum ? result + lift(operand, scope) : result * lift(operand, scope);
		if (result.terms().size() > TERMS_MAX)
			throw Refusal{ NOT_LINEAR };
	}
	return result;
}

/* What scalar evolution makes nothing of, for want of the premises. */
Polynomial Space::lift_opaque(Value *value, const Scope *scope)
{
	Loop *loop = nest.carrier_of(value);

	if (substitutes.count(value))
		return lift(substitutes.at(value), scope);
	if (nest.resolve(value, scope) != value)
		return lift(nest.resolve(value, scope), scope);
	if (nest.is_fixed(value))
		return intern({ Meaning::VALUE, value });
	if (std::optional<Polynomial> clamped = lift_clamp(value, scope))
		return *clamped;
	if (Value *condition = nest.choice_of(value))
		throw Undecided{ { NOT_LINEAR, value }, condition };
	if (isa<LoadInst>(value))
		throw Refusal{ "a pointer, an index or a bound is read from memory inside it",
			       value };
	if (!loop)
		throw Refusal{ NOT_LINEAR, value };

	/* A pointer that an inner loop moves on. */
	Polynomial self = intern({ Meaning::CARRIED, value });

	if (!carried_.insert(value).second)
		return self;

	Polynomial step = lift(next_value(value, *loop), nest.scope_of(loop)) - self;

	carried_.erase(value);
	if (!is_fixed(step))
		throw Refusal{ NOT_LINEAR, value };
	return lift(initial_value(value, *loop), scope) + step * round_of(loop, scope);
}

Polynomial Space::lift_extreme(const SCEV *expression, const Scope *scope)
{
	auto kind =
		isa<SCEVSMinExpr, SCEVUMinExpr>(expression) ? Meaning::MINIMUM : Meaning::MAXIMUM;
	bool is_signed = isa<SCEVSMinExpr, SCEVSMaxExpr>(expression);
	std::vector<Polynomial> operands;

	for (const SCEV *operand : cast<SCEVNAryExpr>(expression)->operands())
		operands.push_back(exact(operand, is_signed, scope));
	return extreme(kind, operands);
}

/* A minimum or maximum that the optimiser has disguised, as in `x < n ? x : n - 1`. */
std::optional<Polynomial> Space::lift_clamp(Value *value, const Scope *scope)
{
	auto *select = dyn_cast<SelectInst>(value);
	auto *comparison = select ? dyn_cast<ICmpInst>(select->getCondition()) : nullptr;

	if (!comparison || comparison->isEquality() || !value->getType()->isIntegerTy())
		return {};

	auto predicate = comparison->getPredicate();
	bool less = ICmpInst::isLT(predicate) || ICmpInst::isLE(predicate);
	Polynomial margin =
		excess(*comparison, scope) * (less ? -1 : 1) - comparison->isStrictPredicate();
	Polynomial yes = lift(select->getTrueValue(), scope),
		   no = lift(select->getFalseValue(), scope);

	for (auto [kind, gap] :
	     { std::pair(Meaning::MINIMUM, no - yes), std::pair(Meaning::MAXIMUM, yes - no) })
		if (gap == margin || gap == margin + 1) {
			for (const Polynomial &arm : { yes, no })
				assume_range(arm, value->getType()->getIntegerBitWidth(), true,
				             scope);
			return extreme(kind, { yes, no });
		}
	return {};
}

Polynomial Space::extreme(Meaning::Kind kind, const std::vector<Polynomial> &operands)
{
	std::set<Polynomial> parts;

	for (const Polynomial &operand : operands)
		for (const Polynomial &part : alternatives(operand, kind))
			parts.insert(part);
	return intern({ kind, nullptr, nullptr, { parts.begin(), parts.end() } });
}

/* The left side less the right. */
Polynomial Space::excess(const ICmpInst &comparison, const Scope *scope)
{
	ScalarEvolution &evolution = nest.analyses.evolution;
	Polynomial left =
		exact(evolution.getSCEV(comparison.getOperand(0)), !comparison.isUnsigned(), scope);

	return left -
	       exact(evolution.getSCEV(comparison.getOperand(1)), !comparison.isUnsigned(), scope);
}

Polynomial Space::exact(const SCEV *expression, bool is_signed, const Scope *scope)
{
	unsigned width = nest.analyses.evolution.getTypeSizeInBits(expression->getType());
	Polynomial value = lift(expression, scope);

	if (width < INDEX_BITS_MIN && !is_fixed(value))
		throw Refusal{ "an index is of a narrow type, and may wrap around" };
	assume_range(value, width, is_signed, scope);
	return value;
}

Polynomial Space::quotient(const Polynomial &dividend, const Polynomial &divisor,
                           const Scope *scope)
{
	int64_t by = divisor.is_constant() ? divisor.constant() : 0;
	Polynomial result;

	for (const auto &[monomial, coefficient] : dividend.terms())
		if (by > 0)
			result.add(monomial, coefficient / by);
	if (by <= 0 || result * by != dividend)
		return intern({ Meaning::QUOTIENT, nullptr, nullptr, { dividend, divisor } });

	/* Lest it be right only modulo 2^64 / by. */
	assume_range(result, 64 - Log2_64_Ceil(by), false, scope);
	return result;
}

/* How many rounds of a loop came before the present one, or before its last if it is over. */
Polynomial Space::round_of(const Loop *loop, const Scope *scope)
{
	if (!nest.root.contains(loop)) {
		if (!loop->contains(&nest.root))
			throw Refusal{ "an index comes out of an earlier loop" };
		return intern({ Meaning::ROUND, nullptr, loop });
	}

	const Scope *body = nest.scope_of(loop);

	if (!scope->is_within(body->parent))
		throw Refusal{ NOT_LINEAR };

	const Region &range = region(body);
	Polynomial now = scope->is_within(body) ? Polynomial::of(body->depth - 1) : range.last;

	return (now - range.first) * range.step;
}

/* ---- Inequalities ---- */

/* The polynomials of which this one is the minimum, or the maximum: itself, if it is neither. */
std::vector<Polynomial> Space::alternatives(const Polynomial &polynomial, Meaning::Kind kind) const
{
	auto opposite = kind == Meaning::MINIMUM ? Meaning::MAXIMUM : Meaning::MINIMUM;
	std::vector<Polynomial> found;

	for (const auto &[monomial, coefficient] : polynomial.terms()) {
		if (monomial.size() != 1 || is_fixed(Polynomial::of(monomial[0])) ||
		    meaning(monomial[0]).kind != (coefficient > 0 ? kind : opposite) ||
		    !polynomial.slope(monomial[0]).is_constant())
			continue;
		for (const Polynomial &operand : meaning(monomial[0]).operands)
			append_range(found,
			             alternatives(polynomial.with(monomial[0], operand), kind));
		return found;
	}
	return { polynomial };
}

/* Linear polynomials that are all at least 0 if (and, where exact, only if) this one is. */
std::vector<Polynomial> Space::conjuncts(const Polynomial &polynomial, Need need) const
{
	auto is_true = [](const Polynomial &p) { return p.is_constant() && p.constant() >= 0; };
	std::vector<Polynomial> found;

	for (const Polynomial &part : alternatives(polynomial, Meaning::MINIMUM)) {
		std::vector<Polynomial> ways = alternatives(part, Meaning::MAXIMUM);

		if (any_of(ways, is_true))
			continue;
		if (is_linear(part))
			found.push_back(part);
		else if (ways.size() > 1 && need == Need::SUFFICIENT)
			append_range(found, conjuncts(ways.front(), need));
		else
			throw Refusal{ ways.size() > 1 ? ODD_SHAPE : NOT_LINEAR };
	}
	return found;
}

void Space::assume(const Polynomial &polynomial, const Scope *scope)
{
	region(scope);
	for (const Polynomial &part : conjuncts(polynomial, Need::SUFFICIENT)) {
		if (part.is_constant())
			throw Refusal{ "an index or a bound wraps around" };
		if (regions_[scope].assumptions.empty())
			assuming_.push_back(scope);
		regions_[scope].assumptions.insert(part);
	}
}

void Space::assume_range(const Polynomial &value, unsigned width, bool is_signed,
                         const Scope *scope)
{
	int64_t limit = int64_t{ 1 } << std::min(width - is_signed, EXACT_BITS);

	assume(is_signed ? value + limit : value, scope);
	assume(limit - 1 - value, scope);
}

static bool is_difference(const Polynomial &polynomial)
{
	std::set<int64_t> slopes;

	for (Symbol variable = 0; variable < PLAN_VARIABLES; variable++) {
		Polynomial slope = polynomial.slope(variable);

		if (slope != 0 &&
		    ((slope != 1 && slope != -1) || !slopes.insert(slope.constant()).second))
			return false;
	}
	return true;
}

void Space::bound(const Polynomial &polynomial, Region &region)
{
	for (const Polynomial &part : conjuncts(polynomial, Need::EXACT)) {
		if (!is_difference(part))
			throw Refusal{ ODD_SHAPE };
		region.bounds.insert(part);
	}
}

/* ---- Scopes ---- */

const Region &Space::region(const Scope *scope)
{
	if (regions_.count(scope) || !scope->parent)
		return regions_[scope];

	SaveAndRestore<decltype(substitutes)> hidden(substitutes, {});
	Region result;

	region(scope->parent);
	try {
		if (scope->condition)
			bound_condition(scope->condition, scope->holds, scope->parent, result);
		else
			bound_loop(scope, result);
	} catch (const Undecided &undecided) {
		throw Refusal{ ODD_SHAPE, undecided.culprit };
	}
	return regions_[scope] = result;
}

/*
 * Any first value makes a valid variable. The source's own is the one in which a triangle has the
 * form `k <= i`, and in which two loops over one row agree.
 */
void Space::choose_variable(const Scope *scope, Region &region)
{
	ScalarEvolution &evolution = nest.analyses.evolution;
	bool chosen = false;

	for (PHINode &phi : scope->loop->getHeader()->phis()) {
		const auto *series = phi.getType()->isIntegerTy()
		                             ? dyn_cast<SCEVAddRecExpr>(evolution.getSCEV(&phi))
		                             : nullptr;

		if (!series || series->getLoop() != scope->loop || !series->isAffine() ||
		    !(series->getOperand(1)->isOne() || series->getOperand(1)->isAllOnesValue()))
			continue;

		Polynomial first = lift(series->getStart(), scope->parent);
		bool rises = series->getOperand(1)->isOne();

		if (!is_difference(first) || first.any_symbol([&](Symbol s) {
			    return meaning(s).kind == Meaning::CARRIED;
		    }) ||
		    (chosen && !(rises && (region.step < 0 || !is_fixed(first)))))
			continue;
		region.first = first;
		region.step = rises ? 1 : -1;
		chosen = true;
	}
}

/*
 * Scalar evolution cannot count a loop whose `i + 1` has been copied into both arms of a branch.
 * Returns the rounds after the first.
 */
Polynomial Space::count_plainly(const Scope *scope, Region &region)
{
	ScalarEvolution &evolution = nest.analyses.evolution;
	const Loop &loop = *scope->loop;
	auto *latch = cast<BranchInst>(loop.getLoopLatch()->getTerminator());
	auto *test = dyn_cast<ICmpInst>(latch->getCondition());

	for (PHINode &phi : loop.getHeader()->phis()) {
		Value *next = next_value(&phi, loop);

		if (!test || test->getOperand(0) != next || !phi.getType()->isIntegerTy() ||
		    !nest.is_fixed(test->getOperand(1)) ||
		    !evolution
		             .getMinusSCEV(evolution.getSCEV(nest.resolve(next)),
		                           evolution.getSCEV(&phi))
		             ->isOne())
			continue;

		auto goes_on = loop.contains(latch->getSuccessor(0)) ? test->getPredicate()
		                                                     : test->getInversePredicate();

		if (goes_on != ICmpInst::ICMP_NE && !ICmpInst::isLT(goes_on))
			continue;
		region.first = exact(evolution.getSCEV(initial_value(&phi, loop)),
		                     !test->isUnsigned(), scope->parent);

		Polynomial repeats = exact(evolution.getSCEV(test->getOperand(1)),
		                           !test->isUnsigned(), scope->parent) -
		                     region.first - 1;

		assume(repeats, scope->parent);
		return repeats;
	}
	throw Refusal{ "the rounds of a loop cannot be counted before it begins", latch };
}

/* Returns the rounds after the first. */
Polynomial Space::count_loop(const Scope *scope, Region &region)
{
	const SCEV *count = nest.analyses.evolution.getBackedgeTakenCount(scope->loop);

	if (isa<SCEVCouldNotCompute>(count))
		return count_plainly(scope, region);
	choose_variable(scope, region);

	/*
	 * A loop that is entered runs once at least, so this may be max(0, n - 1), where the 0 is
	 * itself a minimum. That is n - 1 if the loop's guard does its job.
	 */
	Polynomial repeats = exact(count, false, scope->parent);
	std::vector<Polynomial> ways = alternatives(repeats, Meaning::MAXIMUM);

	llvm::erase_if(ways, [&](const Polynomial &way) {
		return is_contained(alternatives(way, Meaning::MINIMUM), 0);
	});
	if (ways.size() != 1)
		return repeats;
	assume(ways.front(), scope->parent);
	return ways.front();
}

Polynomial Space::count_elements(const Scope *scope)
{
	Polynomial bytes =
		exact(nest.analyses.evolution.getSCEV(scope->bytes), false, scope->parent);
	Polynomial elements = quotient(bytes, scope->element_size, scope->parent);

	assume(elements * scope->element_size - bytes, scope->parent);
	return elements;
}

void Space::bound_loop(const Scope *scope, Region &region)
{
	Polynomial variable = Polynomial::of(scope->depth - 1);
	Polynomial repeats = scope->loop ? count_loop(scope, region) : count_elements(scope) - 1;

	region.last = region.first + repeats * region.step;
	bound((variable - region.first) * region.step, region);
	bound((region.last - variable) * region.step, region);
}

void Space::bound_condition(Value *condition, bool holds, const Scope *scope, Region &region)
{
	using namespace PatternMatch;
	auto *comparison = dyn_cast<ICmpInst>(condition);
	Value *x = nullptr, *y = nullptr;

	if (nest.is_fixed(condition)) {
		Polynomial truth =
			intern({ Meaning::VALUE, nest.resolve(condition) }); /* 0 or -1 */

		return bound(holds ? -1 - truth : truth, region);
	}
	if (holds ? match(condition, m_LogicalAnd(m_Value(x), m_Value(y)))
	          : match(condition, m_LogicalOr(m_Value(x), m_Value(y)))) {
		bound_condition(x, holds, scope, region);
		return bound_condition(y, holds, scope, region);
	}
	if (!comparison)
		throw Refusal{ isa<FCmpInst>(condition) ? "a branch depends on the data"
			                                : ODD_SHAPE,
			       condition };

	auto predicate = holds ? comparison->getPredicate() : comparison->getInversePredicate();
	Polynomial gap = excess(*comparison, scope);

	if (predicate == ICmpInst::ICMP_NE && is_fixed(gap)) {
		bound(extreme(Meaning::MAXIMUM, { gap, 0 - gap }) - 1, region);
	} else if (predicate == ICmpInst::ICMP_NE) {
		/* As in `if (i != 0)` before a loop up to i. */
		if (comparison->getOperand(1) !=
		    Constant::getNullValue(comparison->getOperand(1)->getType()))
			throw Refusal{ ODD_SHAPE, condition };
		assume(gap, scope);
		bound(gap - 1, region);
	} else {
		if (!ICmpInst::isLT(predicate) && !ICmpInst::isLE(predicate))
			bound(gap - ICmpInst::isGT(predicate), region);
		if (!ICmpInst::isGT(predicate) && !ICmpInst::isGE(predicate))
			bound(0 - gap - ICmpInst::isLT(predicate), region);
	}
}

} // namespace phased
