/* SPDX-License-Identifier: MIT */
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

namespace phased
{

using Symbol = unsigned;

/* A polynomial in numbered symbols, modulo 2^64. Equal polynomials have equal terms. */
class Polynomial
{
public:
	using Monomial = std::vector<Symbol>; /* sorted */

	Polynomial(int64_t constant = 0)
	{
		add({}, constant);
	}

	static Polynomial of(Symbol symbol)
	{
		Polynomial result;

		result.add({ symbol }, 1);
		return result;
	}

	const std::map<Monomial, int64_t> &terms() const
	{
		return terms_;
	}

	void add(const Monomial &monomial, uint64_t coefficient)
	{
		int64_t &sum = terms_[monomial];

		sum = static_cast<int64_t>(sum + coefficient);
		if (sum == 0)
			terms_.erase(monomial);
	}

	template <typename Predicate> bool any_symbol(Predicate predicate) const
	{
		return std::any_of(terms_.begin(), terms_.end(), [&](const auto &term) {
			return std::any_of(term.first.begin(), term.first.end(), predicate);
		});
	}

	bool has(Symbol symbol) const
	{
		return any_symbol([=](Symbol other) { return other == symbol; });
	}

	bool is_constant() const
	{
		return terms_.size() == terms_.count({});
	}

	int64_t constant() const
	{
		return terms_.count({}) ? terms_.at({}) : 0;
	}

	/* Puts `replacement(symbol)` in the place of every symbol at once. */
	template <typename Function> Polynomial map(Function replacement) const
	{
		Polynomial sum;

		for (const auto &[monomial, coefficient] : terms_) {
			Polynomial product = coefficient;

			for (Symbol symbol : monomial)
				product = product * replacement(symbol);
			sum = sum + product;
		}
		return sum;
	}

	Polynomial with(Symbol symbol, const Polynomial &value) const
	{
		return map([&](Symbol other) { return other == symbol ? value : of(other); });
	}

	/* How much it grows when the symbol grows by one. */
	Polynomial slope(Symbol symbol) const
	{
		return with(symbol, of(symbol) + 1) - *this;
	}

	friend Polynomial operator+(Polynomial a, const Polynomial &b)
	{
		for (const auto &[monomial, coefficient] : b.terms_)
			a.add(monomial, coefficient);
		return a;
	}

	friend Polynomial operator*(const Polynomial &a, const Polynomial &b)
	{
		Polynomial product;

		for (const auto &[x, p] : a.terms_)
			for (const auto &[y, q] : b.terms_) {
				Monomial both(x.size() + y.size());

				std::merge(x.begin(), x.end(), y.begin(), y.end(), both.begin());
				product.add(both, static_cast<uint64_t>(p) * q);
			}
		return product;
	}

	friend Polynomial operator-(const Polynomial &a, const Polynomial &b)
	{
		return a + b * -1;
	}

	friend bool operator==(const Polynomial &a, const Polynomial &b)
	{
		return a.terms_ == b.terms_;
	}

	friend bool operator!=(const Polynomial &a, const Polynomial &b)
	{
		return !(a == b);
	}

	friend bool operator<(const Polynomial &a, const Polynomial &b)
	{
		return a.terms_ < b.terms_;
	}

private:
	std::map<Monomial, int64_t> terms_;
};

} // namespace phased
