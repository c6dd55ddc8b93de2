/* SPDX-License-Identifier: MIT */
#include "rewrite.h"
#include "runtime/format.h"
#include <cmath>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

using namespace llvm;

namespace phased
{

/* The odds that are claimed against a call, so that registers are given to the small case. */
constexpr uint32_t RARELY = 2000;

template <typename T> static size_t index_in(std::vector<T> &list, const T &item, size_t limit)
{
	size_t index = find(list, item) - list.begin();

	if (index == limit)
		throw Refusal{ "it has too many parts" };
	if (index == list.size())
		list.push_back(item);
	return index;
}

Rewrite::Rewrite(Space &space)
    : builder(space.nest.root.getHeader()->getContext()), space_(space), root_(space.nest.root)
{
}

/* ---- The plan ---- */

void Rewrite::encode(const Polynomial &form, std::vector<uint64_t> &words)
{
	words.push_back(form.terms().size());
	for (const auto &[monomial, coefficient] : form.terms()) {
		words.push_back(coefficient);
		words.push_back(monomial.size());
		for (Symbol symbol : monomial)
			words.push_back(symbol < PLAN_VARIABLES
			                        ? symbol
			                        : PLAN_VARIABLES + index_in(integers_, symbol,
			                                                    PLAN_INTEGERS_MAX));
	}
}

int64_t Rewrite::number(const Scope *scope)
{
	if (!scope)
		return PLAN_NO_PARENT;
	number(scope->parent);
	space_.region(scope);
	return static_cast<int64_t>(index_in(scopes_, scope, PLAN_SCOPES_MAX));
}

void Rewrite::put(int64_t word)
{
	words_.push_back(word);
}

void Rewrite::put(const Polynomial &form)
{
	encode(form, words_);
}

void Rewrite::put(const Scope *scope)
{
	put(number(scope));
}

void Rewrite::put(const Factor &real)
{
	words_.push_back(index_in(reals_, real, PLAN_REALS_MAX));
}

std::vector<uint64_t> Rewrite::encode_plan()
{
	std::vector<uint64_t> words(3);
	std::vector<Polynomial> watched;

	for (LoadInst *load : space_.nest.unproven)
		watched.push_back(
			space_.address(load->getPointerOperand(), space_.nest.scope_of(&root_)));
	if (watched.size() > PLAN_WATCHED_MAX)
		throw Refusal{ "it has too many parts" };
	for (const Scope *scope : space_.assuming())
		number(scope);
	for (size_t i = 0; i < scopes_.size(); i++) {
		const Region &region = space_.region(scopes_[i]);

		words.push_back(number(scopes_[i]->parent));
		for (const auto *forms : { &region.bounds, &region.assumptions }) {
			words.push_back(forms->size());
			for (const Polynomial &form : *forms)
				encode(form, words);
		}
	}
	words.push_back(watched.size());
	for (size_t i = 0; i < watched.size(); i++) {
		encode(watched[i], words);
		words.push_back(root_.getHeader()->getModule()->getDataLayout().getTypeStoreSize(
			space_.nest.unproven[i]->getType()));
	}
	words[0] = integers_.size();
	words[1] = reals_.size();
	words[2] = scopes_.size();
	append_range(words, words_);
	return words;
}

void Rewrite::require_size(const Scope *scope, uint64_t work, uint64_t side)
{
	uint64_t product = 1;
	unsigned constants = 0;

	depth_ = scope->depth;
	work_min_ = work;
	side_min_ = side;
	for (unsigned variable = 0; variable < depth_; variable++) {
		const Region &region = space_.region(scope->level(variable));
		Polynomial rounds = (region.last - region.first) * region.step + 1;

		if (!space_.is_fixed(rounds))
			continue;
		sides_.push_back(rounds);
		if (!rounds.is_constant())
			continue;
		if (static_cast<uint64_t>(rounds.constant()) < side)
			throw Refusal{ "it is too small to gain" };
		product *= std::min<uint64_t>(rounds.constant(), work);
		product = std::min(product, work);
		constants++;
	}
	if (constants == depth_ && product < work)
		throw Refusal{ "it is too small to gain" };
}

/* ---- Fixed values, ahead of the nest ---- */

Type *Rewrite::pointer_to([[maybe_unused]] Type *type)
{
#if LLVM_VERSION_MAJOR < 17
	return type->getPointerTo();
#else
	return builder.getPtrTy();
#endif
}

Value *Rewrite::emit(Value *fixed)
{
	fixed = space_.nest.resolve(fixed);
	if (root_.isLoopInvariant(fixed))
		return fixed;
	if (!emitted_.count(fixed)) {
		Instruction *copy = cast<Instruction>(fixed)->clone();

		for (Use &operand : copy->operands())
			operand = emit(operand.get());
		copy->dropUnknownNonDebugMetadata();
		emitted_[fixed] = builder.Insert(copy);
	}
	return emitted_[fixed];
}

Value *Rewrite::emit_round(const Loop &loop)
{
	if (!emitted_.count(&loop)) {
		BasicBlock *header = loop.getHeader();
		IRBuilder<> at(header, header->begin());
		PHINode *round = at.CreatePHI(at.getInt64Ty(), 2, "round");

		at.SetInsertPoint(header, header->getFirstInsertionPt());

		Value *next = at.CreateAdd(round, at.getInt64(1));

		for (BasicBlock *from : predecessors(header))
			round->addIncoming(loop.contains(from) ? next : at.getInt64(0), from);
		emitted_[&loop] = round;
	}
	return emitted_[&loop];
}

Value *Rewrite::emit(const Meaning &meaning)
{
	Type *word = builder.getInt64Ty();

	if (meaning.kind == Meaning::ROUND)
		return emit_round(*meaning.loop);
	if (meaning.kind == Meaning::VALUE) {
		Value *value = emit(meaning.value);

		return value->getType()->isPointerTy() ? builder.CreatePtrToInt(value, word)
		                                       : builder.CreateSExt(value, word);
	}

	Value *result = emit(meaning.operands.front());

	for (const Polynomial &operand : drop_begin(meaning.operands)) {
		Value *other = emit(operand);

		if (meaning.kind == Meaning::QUOTIENT)
			result = builder.CreateUDiv(
				result, builder.CreateBinaryIntrinsic(Intrinsic::umax,
			                                              builder.CreateFreeze(other),
			                                              builder.getInt64(1)));
		else
			result = builder.CreateBinaryIntrinsic(meaning.kind == Meaning::MINIMUM
			                                               ? Intrinsic::smin
			                                               : Intrinsic::smax,
			                                       result, other);
	}
	return result;
}

Value *Rewrite::emit(const Polynomial &fixed)
{
	Value *sum = builder.getInt64(0);

	for (const auto &[monomial, coefficient] : fixed.terms()) {
		Value *product = builder.getInt64(coefficient);

		for (Symbol symbol : monomial)
			product = builder.CreateMul(emit(space_.meaning(symbol)), product);
		sum = builder.CreateAdd(product, sum);
	}
	return sum;
}

Value *Rewrite::emit(const Factor &real)
{
	Type *type = builder.getDoubleTy();
	Value *result = ConstantFP::get(type, real.negative ? -1 : 1);

	for (Value *value : real.times)
		result = builder.CreateFMul(result, builder.CreateFPExt(emit(value), type));
	for (Value *value : real.over)
		result = builder.CreateFDiv(result, builder.CreateFPExt(emit(value), type));
	return result;
}

Value *Rewrite::emit_constant(Constant *contents)
{
	auto *global =
		new GlobalVariable(*root_.getHeader()->getModule(), contents->getType(), true,
	                           GlobalValue::PrivateLinkage, contents, "phased.plan");

	global->setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
	/* NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the module owns it. */
	return builder.CreatePointerCast(global, pointer_to(builder.getInt8Ty()));
}

/* ---- The way around the nest ---- */

BasicBlock *Rewrite::new_block(const char *name)
{
	return BasicBlock::Create(builder.getContext(), name, root_.getHeader()->getParent());
}

void Rewrite::check(Value *condition, bool likely)
{
	BasicBlock *next = new_block("phased.check");

	builder.CreateCondBr(
		builder.CreateFreeze(condition), next, original_,
		likely ? nullptr : MDBuilder(builder.getContext()).createBranchWeights(1, RARELY));
	builder.SetInsertPoint(next);
}

/*
 * The smallest nests take a few cycles, so the cheapest tests come first: the outermost loop's
 * rounds, then whether any side is as long as that of a cube of the least work. A loop whose bounds
 * vary counts as long as the longest.
 */
void Rewrite::check_size()
{
	uint64_t edge = PowerOf2Ceil(std::llround(std::pow(work_min_, 1.0 / depth_)) + 1) / 2;
	Value *any = emit(sides_[0]), *work = builder.getInt64(1), *enough = builder.getTrue();
	std::map<Polynomial, Value *> rounds{ { sides_[0], any } };

	check(builder.CreateICmpSGE(any, builder.getInt64(side_min_)), false);
	for (const Polynomial &side : sides_)
		if (!rounds.count(side))
			any = builder.CreateOr(rounds[side] = emit(side), any);
	check(builder.CreateICmpSGE(any, builder.getInt64(edge)), false);

	for (unsigned i = 0; i < depth_; i++) {
		Value *side = i < sides_.size() ? rounds[sides_[i]] : any;

		enough = builder.CreateAnd(builder.CreateICmpSGE(side, builder.getInt64(side_min_)),
		                           enough);
		work = builder.CreateMul(side, work);
	}
	check(builder.CreateAnd(builder.CreateICmpUGE(work, builder.getInt64(work_min_)), enough),
	      false);
}

bool Rewrite::is_known_outside(const Polynomial &fixed) const
{
	return !fixed.any_symbol([&](Symbol symbol) {
		const Meaning &meaning = space_.meaning(symbol);

		return (meaning.value && !root_.isLoopInvariant(meaning.value)) ||
		       !all_of(meaning.operands,
		               [&](const auto &p) { return is_known_outside(p); });
	});
}

static std::string place_of(const Loop &loop)
{
	std::string place = loop.getHeader()->getParent()->getName().str();

	if (const DILocation *location = loop.getStartLoc())
		place = (location->getFilename() + ":" + Twine(location->getLine())).str();
	return place;
}

/* Makes all later uses of the nest's values go through phis, which the recipe's way can join. */
void Rewrite::close_nest()
{
	IRBuilder<> at(after_, after_->begin());

	for (BasicBlock *block : root_.blocks())
		for (Instruction &value : *block) {
			auto is_later = [&](const Use &use) {
				auto *user = cast<Instruction>(use.getUser());

				return !root_.contains(user) &&
				       !(isa<PHINode>(user) && user->getParent() == after_);
			};

			if (none_of(value.uses(), is_later))
				continue;

			PHINode *phi = at.CreatePHI(value.getType(), 2);

			value.replaceUsesWithIf(phi, is_later);
			phi->addIncoming(&value, root_.getLoopLatch());
		}
}

Value *Rewrite::begin(StringRef recipe, Type *result)
{
	std::vector<uint64_t> plan = encode_plan();
	std::string place = place_of(root_);
	Analyses &analyses = space_.nest.analyses;
	LLVMContext &context = builder.getContext();
	Type *pointer = pointer_to(builder.getInt8Ty());
	bool size_first = all_of(sides_, [&](const auto &side) { return is_known_outside(side); });

	if (!root_.getLoopPreheader())
		InsertPreheaderForLoop(&root_, &analyses.dominators, &analyses.loops, nullptr,
		                       false);
	formDedicatedExitBlocks(&root_, &analyses.dominators, &analyses.loops, nullptr, false);
	after_ = root_.getExitBlock();
	close_nest();

	BasicBlock *before = root_.getLoopPreheader();

	original_ = before->splitBasicBlock(before->getTerminator(), "phased.original");
	before->getTerminator()->eraseFromParent();
	builder.SetInsertPoint(before);
	builder.SetCurrentDebugLocation(root_.getHeader()->getTerminator()->getDebugLoc());

	if (size_first)
		check_size();
	for (auto [condition, holds] : space_.nest.premises)
		check(holds ? emit(condition) : builder.CreateNot(emit(condition)), true);
	if (!size_first)
		check_size();

	std::vector<Value *> arguments{ emit_constant(ConstantDataArray::getString(context, place)),
		                        emit_constant(ConstantDataArray::get(context, plan)) };

	for (Symbol symbol : integers_)
		arguments.push_back(builder.CreateFreeze(emit(space_.meaning(symbol))));
	for (const Factor &real : reals_)
		arguments.push_back(emit(real));

	CallInst *call = builder.CreateCall(
		before->getModule()->getOrInsertFunction(
			recipe, FunctionType::get(result, { pointer, pointer }, true)),
		arguments);

	call->setDoesNotThrow();
	check(builder.CreateIsNotNull(call), true);
	return call;
}

void Rewrite::finish(const std::map<Value *, Value *> &results)
{
	for (PHINode &phi : after_->phis()) {
		Value *value = phi.getIncomingValue(0);

		phi.addIncoming(results.count(value) ? results.at(value) : emit(value),
		                builder.GetInsertBlock());
	}
	builder.CreateBr(after_);
}

} // namespace phased
