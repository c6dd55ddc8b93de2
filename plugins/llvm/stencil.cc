/* SPDX-License-Identifier: MIT */

/*
 * Jacobi stencils: a loop over time around sweeps, each of which writes one grid from others. The
 * grids may change places after each step.
 *
 * Each sweep becomes a loop over one line, with the source's own arithmetic, so the results are the
 * same to the bit. The recipe hands out the lines in an order that keeps them in the cache.
 */

#include "rewrite.h"
#include "runtime/format.h"
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

using namespace llvm;

namespace phased
{
namespace
{

constexpr const char *CARRIED = "a point depends on others of the same sweep";
constexpr const char *NO_SWEEP = "its time step holds more than sweeps over a rectangular grid";

/* Points in all steps, and along each side, below which the recipe is not even asked. */
constexpr uint64_t WORK_MIN = 1 << 22, SIDE_MIN = 4;

struct Access {
	Value *value; /* what is loaded or stored; for a memcpy, nothing */
	Type *type;
	Polynomial address;
};

struct Sweep {
	const Scope *scope;
	std::vector<Access> accesses; /* the store, then the loads */
};

class Stencil
{
public:
	explicit Stencil(Space &space)
	    : space_(space), nest_(space.nest), rewrite_(space), builder_(rewrite_.builder)
	{
		Loop &time = nest_.root;

		for (PHINode &phi : time.getHeader()->phis())
			if (Value *other = nest_.resolve(next_value(&phi, time));
			    phi.getType()->isPointerTy() && nest_.carrier_of(other) == &time &&
			    nest_.resolve(next_value(other, time)) == &phi)
				swaps_.push_back({ &phi, initial_value(&phi, time),
				                   initial_value(other, time) });

		for (const Swap &swap : swaps_)
			space_.substitutes[swap.phi] = swap.even;
		read_step();
		if (!swaps_.empty()) {
			for (const Swap &swap : swaps_)
				space_.substitutes[swap.phi] = swap.odd;
			read_step();
		}

		if (sweeps_.size() < 2 || sweeps_.size() > PLAN_STEPS_MAX)
			throw Refusal{ NO_SWEEP };
		for (Instruction *result : nest_.results())
			if (none_of(swaps_, [&](const Swap &swap) { return swap.phi == result; }))
				throw Refusal{ "a value from inside it is used afterwards",
					       result };
	}

	void rewrite()
	{
		const Region &time = space_.region(nest_.scope_of(&nest_.root));
		Polynomial repeats = (time.last - time.first) * time.step;
		std::map<Value *, Value *> results;

		rewrite_.require_size(sweeps_[0].scope, WORK_MIN, SIDE_MIN);
		rewrite_.put(repeats + 1);
		rewrite_.put(static_cast<int64_t>(nest_.statements.size()));
		rewrite_.put(static_cast<int64_t>(sweeps_.size()));
		for (const Sweep &sweep : sweeps_) {
			rewrite_.put(sweep.scope);
			rewrite_.put(int64_t{ sweep.scope->depth - 1 });
			rewrite_.put(static_cast<int64_t>(sweep.accesses.size()));
			for (const Access &access : sweep.accesses) {
				rewrite_.put(size_of(access.type));
				rewrite_.put(access.address);
			}
		}

		emit_lines(rewrite_.begin("phased_stencil_begin",
		                          rewrite_.pointer_to(builder_.getInt8Ty())));
		for (const Swap &swap : swaps_)
			results[swap.phi] = builder_.CreateSelect(
				builder_.CreateTrunc(rewrite_.emit(repeats), builder_.getInt1Ty()),
				swap.odd, swap.even);
		rewrite_.finish(results);
	}

private:
	struct Swap {
		Value *phi, *even, *odd;
	};

	static int64_t size_of(const Type *type)
	{
		return type->getScalarSizeInBits() / 8;
	}

	static Symbol innermost(const Sweep &sweep)
	{
		return sweep.scope->depth - 1;
	}

	/* ---- The pattern ---- */

	void read_step()
	{
		std::set<const Scope *> outermost;

		for (size_t i = 0; i < nest_.statements.size(); i++) {
			Sweep sweep = read_sweep(i);

			check(sweep, nest_.statements[i].store);
			if (!outermost.insert(sweep.scope->level(1)).second)
				throw Refusal{ "a sweep stores to more than one place",
					       nest_.statements[i].store };
			sweeps_.push_back(sweep);
		}
	}

	Sweep read_sweep(size_t index)
	{
		auto [instruction, scope] = nest_.statements[index];

		if (auto *store = dyn_cast<StoreInst>(instruction)) {
			Value *value = store->getValueOperand();
			Sweep sweep{ scope,
				     { { value, value->getType(),
				         space_.address(store->getPointerOperand(), scope) } } };
			std::set<Value *> seen;

			collect(value, index, sweep, seen);
			return sweep;
		}

		auto *copy = dyn_cast<MemCpyInst>(instruction);
		Type *type = builder_.getFloatTy();

		if (!copy)
			throw Refusal{ NO_SWEEP, instruction };

		Polynomial offset = Polynomial::of(scope->depth) * size_of(type);

		return { nest_.elements(scope, copy->getLength(), size_of(type)),
			 { { nullptr, type, space_.address(copy->getRawDest(), scope) + offset },
			   { nullptr, type,
			     space_.address(copy->getRawSource(), scope) + offset } } };
	}

	/* Finds the loads of which a value is a pure function. */
	void collect(Value *value, size_t index, Sweep &sweep, std::set<Value *> &seen)
	{
		value = nest_.resolve(value);
		if (nest_.is_fixed(value) || !seen.insert(value).second)
			return;

		auto *instruction = cast<Instruction>(value);

		if (isa<LoadInst, PHINode>(value))
			sweep.accesses.push_back({ value, value->getType(),
			                           source_of(value, index, sweep.scope, 0) });
		else if (isSafeToSpeculativelyExecute(instruction))
			for (Value *operand : instruction->operands())
				collect(operand, index, sweep, seen);
		else
			throw Refusal{ NO_SWEEP, value };
	}

	/* The address of a load, also where its value is handed on from the point before. */
	Polynomial source_of(Value *value, size_t index, const Scope *scope, unsigned distance)
	{
		value = nest_.resolve(value);
		if (auto *load = dyn_cast<LoadInst>(value); load && nest_.feeds(load, index))
			return space_.address(load->getPointerOperand(), scope);
		if (!scope->loop || nest_.carrier_of(value) != scope->loop ||
		    distance == PLAN_ACCESSES_MAX)
			throw Refusal{ CARRIED, value };
		if (!value->getType()->isFloatingPointTy())
			throw Refusal{ "a point's value depends on its place",
				       nest_.statements[index].store };

		const Region &line = space_.region(scope);
		Symbol x = scope->depth - 1;
		Polynomial address =
			source_of(next_value(value, *scope->loop), index, scope, distance + 1)
				.with(x, Polynomial::of(x) - line.step);

		if (address.with(x, line.first) !=
		    source_of(initial_value(value, *scope->loop), index, scope->parent, 0))
			throw Refusal{ CARRIED, value };
		return address;
	}

	void check(const Sweep &sweep, const Instruction *store)
	{
		const Access &written = sweep.accesses[0];

		if (sweep.scope->depth < 3 || sweep.accesses.size() > PLAN_ACCESSES_MAX)
			throw Refusal{ NO_SWEEP, store };
		for (const Scope *scope = sweep.scope; scope->parent; scope = scope->parent)
			if (scope->condition || !space_.is_fixed(space_.region(scope).first) ||
			    !space_.is_fixed(space_.region(scope).last))
				throw Refusal{ NO_SWEEP, store };
		for (const Access &access : sweep.accesses) {
			Polynomial stride = access.address.slope(innermost(sweep));

			if (!(access.type->isFloatTy() || access.type->isDoubleTy()) ||
			    access.address.has(0))
				throw Refusal{ NO_SWEEP, store };
			if (&access != &written &&
			    space_.share_base(access.address, written.address))
				throw Refusal{ CARRIED, store };
			if (stride != size_of(access.type) && (stride != 0 || &access == &written))
				throw Refusal{ "its innermost loop does not run along memory",
					       store };
		}
	}

	/* ---- The recipe ---- */

	/* while ((line = phased_stencil_next(run))) switch (line[LINE_KERNEL]) ... */
	void emit_lines(Value *run)
	{
		BasicBlock *next = rewrite_.new_block("phased.next"),
			   *choose = rewrite_.new_block("phased.line"),
			   *done = rewrite_.new_block("phased.done");
		Type *words = rewrite_.pointer_to(builder_.getInt64Ty());

		for (size_t i = 0; i < nest_.statements.size(); i++)
			if (sweeps_[i].accesses[0].value)
				emit_fixed(sweeps_[i].accesses[0].value);
		builder_.CreateBr(next);
		builder_.SetInsertPoint(next);

		CallInst *line =
			builder_.CreateCall(next->getModule()->getOrInsertFunction(
						    "phased_stencil_next", words, run->getType()),
		                            run);

		line->setDoesNotThrow();
		builder_.CreateCondBr(builder_.CreateIsNull(line), done, choose);
		builder_.SetInsertPoint(choose);

		SwitchInst *kernels = builder_.CreateSwitch(word(line, LINE_KERNEL), next);

		for (size_t i = 0; i < nest_.statements.size(); i++) {
			builder_.SetInsertPoint(rewrite_.new_block("phased.kernel"));
			kernels->addCase(builder_.getInt64(i), builder_.GetInsertBlock());
			emit_kernel(sweeps_[i], line, next);
		}
		builder_.SetInsertPoint(done);
	}

	Value *word(Value *line, size_t index)
	{
		Type *type = builder_.getInt64Ty();

		return builder_.CreateLoad(type, builder_.CreateConstGEP1_64(type, line, index));
	}

	void emit_kernel(const Sweep &sweep, Value *line, BasicBlock *then)
	{
		LLVMContext &context = builder_.getContext();
		BasicBlock *entry = builder_.GetInsertBlock(),
			   *body = rewrite_.new_block("phased.point");
		Value *length = word(line, LINE_LENGTH);
		MDNode *group = MDNode::getDistinct(context, {});
		std::vector<Value *> places;
		std::map<Value *, Value *> copies = constants_;

		for (const Access &access : sweep.accesses)
			places.push_back(
				builder_.CreateIntToPtr(word(line, LINE_ADDRESSES + places.size()),
			                                rewrite_.pointer_to(access.type)));
		builder_.CreateBr(body);
		builder_.SetInsertPoint(body);

		PHINode *x = builder_.CreatePHI(builder_.getInt64Ty(), 2);

		for (size_t i = 0; i < places.size(); i++) {
			const Access &access = sweep.accesses[i];

			if (access.address.has(innermost(sweep)))
				places[i] = builder_.CreateInBoundsGEP(access.type, places[i], x);
			if (i > 0)
				copies[access.value] = builder_.CreateAlignedLoad(
					access.type, places[i], Align(1));
		}
		builder_.CreateAlignedStore(copy(sweep.accesses[0].value, copies), places[0],
		                            Align(1));

		Value *following = builder_.CreateNUWAdd(x, builder_.getInt64(1));
		Instruction *latch =
			builder_.CreateCondBr(builder_.CreateICmpEQ(following, length), then, body);

		x->addIncoming(builder_.getInt64(0), entry);
		x->addIncoming(following, body);

		/* The recipe has checked that the points of a line are independent. */
		MDNode *parallel = MDNode::get(
			context, { MDString::get(context, "llvm.loop.parallel_accesses"), group });
		MDNode *loop = MDNode::getDistinct(context, { nullptr, parallel });

		loop->replaceOperandWith(0, loop);
		latch->setMetadata(LLVMContext::MD_loop, loop);
		for (Instruction &instruction : *body)
			if (instruction.mayReadOrWriteMemory())
				instruction.setMetadata(LLVMContext::MD_access_group, group);
	}

	/* Works out the fixed parts of a value once, ahead of all lines. */
	void emit_fixed(Value *value)
	{
		value = nest_.resolve(value);
		if (nest_.is_fixed(value))
			constants_[value] = rewrite_.emit(value);
		else if (!isa<LoadInst, PHINode>(value) && searched_.insert(value).second)
			for (Value *operand : cast<Instruction>(value)->operands())
				emit_fixed(operand);
	}

	Value *copy(Value *value, std::map<Value *, Value *> &copies)
	{
		value = value ? nest_.resolve(value) : nullptr;
		if (!copies.count(value)) {
			Instruction *twin = cast<Instruction>(value)->clone();

			for (Use &operand : twin->operands())
				operand = copy(operand, copies);
			copies[value] = builder_.Insert(twin);
		}
		return copies[value];
	}

	Space &space_;
	Nest &nest_;
	Rewrite rewrite_;
	IRBuilder<> &builder_;
	std::vector<Swap> swaps_;
	std::vector<Sweep> sweeps_; /* of one step, or of two where grids change places */
	std::map<Value *, Value *> constants_;
	std::set<Value *> searched_;
};

/* It adds up three numbers or more, and stores the result. */
bool resembles(const Loop &innermost, unsigned depth)
{
	unsigned additions = 0, stores = 0;

	for (const BasicBlock *block : innermost.blocks())
		for (const Instruction &instruction : *block) {
			additions += instruction.getOpcode() == Instruction::FAdd ||
			             instruction.getOpcode() == Instruction::FSub ||
			             (isa<IntrinsicInst>(instruction) &&
			              isa<FPMathOperator>(instruction));
			stores += isa<StoreInst>(instruction);
		}
	return depth >= 3 && additions >= 2 && stores > 0;
}

} // namespace

const Pattern stencil_pattern{ "Jacobi stencil", resembles,
	                       [](Space &space) { Stencil(space).rewrite(); } };

} // namespace phased
