/* SPDX-License-Identifier: MIT */
#include "nest.h"
#include "runtime/format.h"
#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

using namespace llvm;

namespace phased
{

bool Scope::is_within(const Scope *other) const
{
	return this == other || (parent && parent->is_within(other));
}

const Scope *Scope::level(unsigned variable) const
{
	return parent->depth > variable ? parent->level(variable) : this;
}

Value *initial_value(Value *phi, const Loop &loop)
{
	return cast<PHINode>(phi)->getIncomingValueForBlock(loop.getLoopPredecessor());
}

Value *next_value(Value *phi, const Loop &loop)
{
	return cast<PHINode>(phi)->getIncomingValueForBlock(loop.getLoopLatch());
}

/* Refuses all effects but plain stores. */
static bool is_writer(const Instruction &instruction)
{
	const auto *intrinsic = dyn_cast<IntrinsicInst>(&instruction);

	if (instruction.isVolatile() || instruction.isAtomic())
		throw Refusal{ "an access is volatile or atomic", &instruction };
	if (isa<StoreInst, MemSetInst, MemCpyInst>(instruction))
		return true;
	if (intrinsic && intrinsic->isAssumeLikeIntrinsic())
		return false;
	if (instruction.mayHaveSideEffects() || isa<AllocaInst>(instruction) ||
	    (isa<CallBase>(instruction) && !(intrinsic && intrinsic->doesNotAccessMemory())))
		throw Refusal{ "it calls a function", &instruction };
	return false;
}

Nest::Nest(Loop &outermost, Analyses &known) : root(outermost), analyses(known), scopes_(1)
{
	for (BasicBlock *block : root.blocks())
		for (Instruction &instruction : *block)
			if (is_writer(instruction))
				writers_.push_back(&instruction);
	for (const Loop *loop : root.getLoopsInPreorder()) {
		if (!loop->getExitingBlock() || !loop->getExitBlock())
			throw Refusal{ "a loop can end early", loop->getHeader()->getTerminator() };
		if (!loop->getLoopPredecessor() ||
		    loop->getExitingBlock() != loop->getLoopLatch() ||
		    !isa<BranchInst>(loop->getLoopLatch()->getTerminator()) ||
		    !isa<BranchInst>(loop->getLoopPredecessor()->getTerminator()))
			throw Refusal{ "a loop is not a simple counted one",
				       loop->getHeader()->getTerminator() };
	}
	walk_loop(root, &scopes_.front());
}

/* Follows an edge, and goes on up to a block. */
void Nest::walk(Edge edge, const BasicBlock *end, const Scope *scope)
{
	for (edges_[edge] = scope; edge.second != end; edges_.emplace(edge, scope)) {
		auto *block = const_cast<BasicBlock *>(edge.second);
		Loop *loop = analyses.loops.getLoopFor(block);

		if (!root.contains(block) || blocks_.count(block) ||
		    !isa<BranchInst>(block->getTerminator()))
			throw Refusal{ "its branches are tangled", edge.first->getTerminator() };
		if (loop->getHeader() == block) {
			edge = walk_loop(*loop, scope);
		} else {
			read_block(*block, scope);
			edge = walk_branch(*cast<BranchInst>(block->getTerminator()), scope);
		}
	}
}

Nest::Edge Nest::walk_loop(Loop &loop, const Scope *scope)
{
	BasicBlock *header = loop.getHeader(), *latch = loop.getLoopLatch();
	const Scope *body = &scopes_.emplace_back(Scope{ scope, scope->depth + 1, &loop });

	if (body->depth > PLAN_VARIABLES || !isa<BranchInst>(header->getTerminator()))
		throw Refusal{ "its branches are tangled", header->getTerminator() };
	read_block(*header, body);
	if (header != latch) {
		walk(walk_branch(*cast<BranchInst>(header->getTerminator()), body), latch, body);
		read_block(*latch, body);
	}
	return { latch, loop.getExitBlock() };
}

/* Returns the edge on which the scope goes on: after two arms, from their join to itself. */
Nest::Edge Nest::walk_branch(BranchInst &branch, const Scope *scope)
{
	const BasicBlock *block = branch.getParent(), *join;
	Edge yes{ block, branch.getSuccessor(0) };

	if (branch.isUnconditional() || branch.getSuccessor(1) == yes.second)
		return yes;

	Edge no{ block, branch.getSuccessor(1) };
	Value *condition = branch.getCondition();

	if (is_fixed(condition)) {
		bool holds = work_behind(yes) > work_behind(no);

		if (work_behind(yes) == work_behind(no))
			throw Refusal{ "it chooses between two ways inside its loops", &branch };
		premises.emplace_back(condition, holds);
		return holds ? yes : no;
	}

	join = analyses.post_dominators.getNode(block)->getIDom()->getBlock();
	if (!join || !joins_.emplace(join, condition).second)
		throw Refusal{ "its branches are tangled", &branch };
	walk(yes, join, arm(scope, condition, true));
	walk(no, join, arm(scope, condition, false));
	return { join, join };
}

/* The depth of the deepest loop that is reached by this edge alone. */
unsigned Nest::work_behind(Edge edge) const
{
	unsigned depth = 0;

	for (const BasicBlock *block : root.blocks())
		if (analyses.dominators.dominates(BasicBlockEdge(edge.first, edge.second), block))
			depth = std::max(depth, analyses.loops.getLoopDepth(block));
	return depth;
}

void Nest::read_block(BasicBlock &block, const Scope *scope)
{
	blocks_[&block] = scope;
	for (Instruction &instruction : block) {
		auto *load = dyn_cast<LoadInst>(&instruction);

		if (load)
			statements_before_[load] = statements.size();
		if (is_contained(writers_, &instruction))
			statements.push_back({ &instruction, scope });
		else if (stays_the_same(instruction, scope))
			fixed_.insert(&instruction);

		if (!load || !fixed_.count(load))
			continue;
		for (LoadInst *earlier : fixed_loads_)
			if (earlier->isIdenticalTo(load))
				repeats_.emplace(load, earlier);
		fixed_loads_.push_back(load);
	}
}

/* A load may be moved ahead if the premises ensure that it happens, and to see the same memory. */
bool Nest::stays_the_same(Instruction &instruction, const Scope *scope)
{
	auto *load = dyn_cast<LoadInst>(&instruction);

	if (isa<PHINode>(instruction) || instruction.getType()->isVoidTy() ||
	    !all_of(instruction.operands(), [&](Value *operand) { return is_fixed(operand); }))
		return false;
	if (!load)
		return isSafeToSpeculativelyExecute(&instruction);
	for (; scope; scope = scope->parent)
		if (scope->condition)
			return false;

	auto place =
		MemoryLocation::getBeforeOrAfter(load->getPointerOperand(), load->getAAMetadata());

	/* Scopes of `restrict` may hold for one round only. */
	place.AATags.Scope = place.AATags.NoAlias = nullptr;
	if (none_of(writers_, [&](const Instruction *writer) {
		    return isModSet(analyses.aliases.getModRefInfo(writer, place));
	    }))
		return true;
	if (!statements.empty() || load->getType()->isVectorTy())
		return false;
	unproven.push_back(load);
	return true;
}

bool Nest::is_fixed(Value *value) const
{
	value = resolve(value);
	return root.isLoopInvariant(value) || fixed_.count(value);
}

Value *Nest::resolve(Value *value, const Scope *scope) const
{
	Value *condition = choice_of(value), *only = nullptr;
	auto *phi = dyn_cast<PHINode>(value);
	const Scope *decided = scope;

	while (decided && !(condition && decided->condition == condition))
		decided = decided->parent;
	if (repeats_.count(value))
		return repeats_.at(value);
	if (auto *select = dyn_cast<SelectInst>(value); select && decided)
		return resolve(select->getOperand(decided->holds ? 1 : 2), scope);
	if (!phi || !root.contains(phi) || carrier_of(phi))
		return value;

	for (const BasicBlock *from : phi->blocks()) {
		auto edge = edges_.find({ from, phi->getParent() });

		if (edge == edges_.end() || (decided && edge->second->holds != decided->holds))
			continue;
		if (only)
			return value;
		only = phi->getIncomingValueForBlock(from);
	}
	return only ? resolve(only, scope) : value;
}

Value *Nest::choice_of(Value *value) const
{
	auto *instruction = dyn_cast<Instruction>(value);

	if (!instruction || !root.contains(instruction) || fixed_.count(value))
		return nullptr;
	if (auto *select = dyn_cast<SelectInst>(value))
		return select->getCondition();
	if (isa<PHINode>(value) && !carrier_of(value) && joins_.count(instruction->getParent()))
		return joins_.at(instruction->getParent());
	return nullptr;
}

Loop *Nest::carrier_of(Value *value) const
{
	auto *phi = dyn_cast<PHINode>(value);

	return phi && root.contains(phi) && analyses.loops.isLoopHeader(phi->getParent())
	               ? analyses.loops.getLoopFor(phi->getParent())
	               : nullptr;
}

const Scope *Nest::scope_of(const Loop *loop) const
{
	if (!blocks_.count(loop->getHeader()))
		throw Refusal{ "its branches are tangled", loop->getHeader()->getTerminator() };
	return blocks_.at(loop->getHeader());
}

const Scope *Nest::arm(const Scope *parent, Value *condition, bool holds)
{
	for (const Scope &scope : scopes_)
		if (scope.parent == parent && scope.condition == condition && scope.holds == holds)
			return &scope;
	return &scopes_.emplace_back(Scope{ parent, parent->depth, nullptr, condition, holds });
}

const Scope *Nest::elements(const Scope *parent, Value *bytes, unsigned element_size)
{
	if (parent->depth == PLAN_VARIABLES)
		throw Refusal{ "it is too deep" };
	return &scopes_.emplace_back(
		Scope{ parent, parent->depth + 1, nullptr, nullptr, false, bytes, element_size });
}

bool Nest::feeds(const Instruction *load, size_t statement) const
{
	return statements_before_.count(load) && statements_before_.at(load) == statement;
}

std::vector<Instruction *> Nest::results() const
{
	std::vector<Instruction *> found;

	for (BasicBlock *block : root.blocks())
		for (Instruction &instruction : *block)
			if (!is_fixed(&instruction) && any_of(instruction.users(), [&](User *user) {
				    return !root.contains(cast<Instruction>(user));
			    }))
				found.push_back(&instruction);
	return found;
}

} // namespace phased
