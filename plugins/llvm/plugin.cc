/* SPDX-License-Identifier: MIT */

/*
 * The pass, and its place in the pipeline: just before the vectoriser. By then calls are inlined,
 * small loops are gone, and nothing that is added can keep a function from being inlined.
 */

#include "rewrite.h"
#include "runtime/format.h"
#include <cstdio>
#include <dlfcn.h>
#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/OptimizationRemarkEmitter.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#if __has_include(<llvm/Plugins/PassPlugin.h>)
#include <llvm/Plugins/PassPlugin.h>
#else
#include <llvm/Passes/PassPlugin.h>
#endif

using namespace llvm;

namespace phased
{
namespace
{

constexpr const char *PASS_NAME = "phased-patterns";

const Pattern *const patterns[] = { &product_pattern, &stencil_pattern };

cl::opt<bool> reorder_sums("phased-reorder-sums",
                           cl::desc("Let phased-patterns reorder the sums of matrix products"));

bool resembles(const Pattern &pattern, const Loop &root)
{
	bool found = false;

	for (const Loop *loop : root.getLoopsInPreorder()) {
		unsigned depth = loop->getLoopDepth() - root.getLoopDepth() + 1;

		if (depth > PLAN_VARIABLES)
			return false;
		found = found || (loop->isInnermost() && pattern.resembles(*loop, depth));
	}
	return found;
}

/* Tries the nests of a function from the outside in. */
class Search
{
public:
	Search(Function &function, FunctionAnalysisManager &manager)
	    : function_(function), manager_(manager)
	{
	}

	bool run()
	{
		bool changed = false;

		while (any_of(manager_.getResult<LoopAnalysis>(function_),
		              [&](Loop *loop) { return visit(*loop); })) {
			manager_.invalidate(function_, PreservedAnalyses::none());
			changed = true;
		}
		for (OptimizationRemarkMissed &remark : misses_)
			function_.getContext().diagnose(remark);
		return changed;
	}

private:
	/* Stops at the first rewrite, after which the analyses are stale. */
	bool visit(Loop &loop)
	{
		if (rewritten_.count(loop.getHeader()))
			return false;
		if (tried_.insert(loop.getHeader()).second)
			for (const Pattern *pattern : patterns)
				if (resembles(*pattern, loop) && attempt(*pattern, loop))
					return true;
		return any_of(loop, [&](Loop *inner) { return visit(*inner); });
	}

	bool attempt(const Pattern &pattern, Loop &root)
	{
		Analyses analyses{ manager_.getResult<LoopAnalysis>(function_),
			           manager_.getResult<DominatorTreeAnalysis>(function_),
			           manager_.getResult<PostDominatorTreeAnalysis>(function_),
			           manager_.getResult<ScalarEvolutionAnalysis>(function_),
			           manager_.getResult<AAManager>(function_) };
		DebugLoc place = root.getStartLoc();

		try {
			Nest nest(root, analyses);
			Space space(nest);

			pattern.rewrite(space);
		} catch (const Refusal &refusal) {
			note_miss(pattern, root, refusal);
			return false;
		}

		/* That the loops around it are no pattern, or that it is no other, is no news. */
		for (const Loop *loop = &root; loop; loop = loop->getParentLoop())
			misses_.remove_if([&](const auto &miss) {
				return miss.getCodeRegion() == loop->getHeader();
			});
		rewritten_.insert(root.getHeader());
		function_.getContext().diagnose(
			OptimizationRemark(PASS_NAME, "Rewritten", place, root.getHeader())
			<< "rewrote a " << pattern.name);
		return true;
	}

	void note_miss(const Pattern &pattern, const Loop &root, const Refusal &refusal)
	{
		const auto *culprit = dyn_cast_or_null<Instruction>(refusal.culprit);
		auto &remark = misses_.emplace_back(PASS_NAME, "Missed", root.getStartLoc(),
		                                    root.getHeader());

		remark << "not rewritten as a " << pattern.name << ": " << refusal.reason;
		if (culprit && culprit->getDebugLoc() && culprit->getDebugLoc().getLine() > 0)
			remark << " (line " << ore::NV("Line", culprit->getDebugLoc().getLine())
			       << ")";
	}

	Function &function_;
	FunctionAnalysisManager &manager_;
	SmallPtrSet<const BasicBlock *, 8> tried_, rewritten_;
	std::list<OptimizationRemarkMissed> misses_;
};

/* The recipes run on the host, and a sanitizer would not see what they touch. */
bool is_eligible(const Function &function)
{
	Triple target(function.getParent()->getTargetTriple());

	return target.isArch64Bit() && target.isOSLinux() &&
	       !function.hasFnAttribute(Attribute::SanitizeAddress) &&
	       !function.hasFnAttribute(Attribute::SanitizeHWAddress) &&
	       !function.hasFnAttribute(Attribute::SanitizeMemory) &&
	       !function.hasFnAttribute(Attribute::SanitizeThread);
}

struct PatternsPass : PassInfoMixin<PatternsPass> {
	PreservedAnalyses run(Function &function, FunctionAnalysisManager &manager)
	{
		return is_eligible(function) && Search(function, manager).run()
		               ? PreservedAnalyses::none()
		               : PreservedAnalyses::all();
	}
};

void register_pass(PassBuilder &builder)
{
	builder.registerVectorizerStartEPCallback(
		[](FunctionPassManager &passes, OptimizationLevel) {
			passes.addPass(PatternsPass());
		});
	builder.registerPipelineParsingCallback([](StringRef name, FunctionPassManager &passes,
	                                           ArrayRef<PassBuilder::PipelineElement>) {
		if (name == PASS_NAME)
			passes.addPass(PatternsPass());
		return name == PASS_NAME;
	});
}

/* Another LLVM may have every symbol that is needed, and lay its objects out differently. */
bool fits_host()
{
	auto *describe = reinterpret_cast<const char *(*)()>(
		dlsym(RTLD_DEFAULT, "_ZN4llvm16LTOCodeGenerator16getVersionStringEv"));
	const char *host = describe ? strpbrk(describe(), "123456789") : nullptr;

	if (!host || strtol(host, nullptr, 10) == LLVM_VERSION_MAJOR)
		return true;
	fprintf(stderr,
	        "%s: this plugin is for LLVM %d, not %s. Use clang-%d, or build it with another -Dllvm_config.\n",
	        PASS_NAME, LLVM_VERSION_MAJOR, host, LLVM_VERSION_MAJOR);
	return false;
}

} // namespace

bool may_reorder_sums()
{
	return reorder_sums;
}

} // namespace phased

extern "C" [[gnu::visibility("default")]] PassPluginLibraryInfo llvmGetPassPluginInfo()
{
	PassPluginLibraryInfo info{};

	info.APIVersion = phased::fits_host() ? LLVM_PLUGIN_API_VERSION : 0;
	info.PluginName = phased::PASS_NAME;
	info.PluginVersion = PHASED_VERSION;
	info.RegisterPassBuilderCallbacks = phased::register_pass;
	return info;
}
