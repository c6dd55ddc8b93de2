// SPDX-License-Identifier: MIT
// Its steps are spent in two virtual functions, which is all that names them once it is stripped.

struct Part {
	virtual ~Part() = default;
	virtual void advance() = 0;

protected:
	volatile double value = 1;
};

struct Fluid : Part {
	void advance() override
	{
		for (int i = 0; i < 6000000; i++)
			value = value * 0.5 + 1;
	}
};

struct Solid : Part {
	void advance() override
	{
		for (int i = 0; i < 2000000; i++)
			value = value * 0.25 + 2;
	}
};

int main()
{
	static Fluid fluid;
	static Solid solid;
	Part *volatile parts[] = { &fluid, &solid };

	for (int step = 0; step < 1000000; step++) {
		parts[0]->advance();
		parts[1]->advance();
	}
}
