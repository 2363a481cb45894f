# Each target installs what it lacks, builds, and runs. CMakeLists.txt is the build itself.

JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 900
PYTHON = PYTHONPATH=$(CURDIR)/build/python build/python-env/bin/python
# The oldest PyTorch that the torch.compile back end supports.
OLDEST_TORCH = 2.10.0

demo:
	scripts/setup.sh build
	test -f build/build.ninja || cmake --preset release -DRIDGELINE_TESTS=OFF
	cmake --build build --parallel $(JOBS) --target ridgeline_command ridgeline_lab_main
	build/ridgeline bench --output-html build/demo.html
	@echo "The report, with charts, is build/demo.html. docs/tutorial.md is the next step."

test:
	scripts/setup.sh build test
	scripts/python-env.sh
	cmake --preset release -DRIDGELINE_TESTS=ON -DRIDGELINE_PYTHON=ON
	cmake --build build --parallel $(JOBS)
	ctest --preset release --parallel $(JOBS)
	$(PYTHON) -m pytest --quiet --numprocesses $(JOBS)

# The engine's tests under AddressSanitizer and UBSan, and its threads under ThreadSanitizer.
sanitize:
	scripts/setup.sh build test sanitize
	cmake --preset sanitize
	cmake --build build-sanitize --parallel $(JOBS) --target core_test engine_test threads_test
	RIDGELINE_TEST_SCALE=0.25 ctest --preset sanitize --parallel $(JOBS) -L '^(core|engine|threads)$$'
	cmake --preset races
	cmake --build build-races --parallel $(JOBS) --target core_test threads_test
	ctest --preset races --parallel $(JOBS) -L '^(core|threads)$$'

fuzz:
	scripts/setup.sh build test sanitize
	cmake --preset sanitize
	cmake --build build-sanitize --parallel $(JOBS) --target torchscript_fuzzer graph_file_fuzzer \
		results_fuzzer
	scripts/fuzz.sh torchscript $(FUZZ_SECONDS)
	scripts/fuzz.sh graph_file $(FUZZ_SECONDS)
	scripts/fuzz.sh results $(FUZZ_SECONDS)

# Everything, one stage after another. After `make test`, each stage can also be run by its name.
FULL_STAGES = test manual wheel test-wheel test-toolchains test-pythons test-oldest-torch test-slow \
	test-more-cases test-accuracy test-heavy sanitize sanitize-all fuzz

test-full:
	scripts/setup.sh build test sanitize full
	scripts/python-env.sh full
	scripts/run-stages.sh $(FULL_STAGES)

test-wheel test-toolchains test-pythons:
	scripts/$@.sh

test-oldest-torch:
	scripts/make-env.sh build/oldest-torch-env $(OLDEST_TORCH) cloudpickle hypothesis numpy pytest \
		pytest-xdist
	PYTHONPATH=$(CURDIR)/build/python build/oldest-torch-env/bin/python -m pytest --quiet \
		--numprocesses $(JOBS) $(filter-out %_op_db.py,$(wildcard tests/python/test_backend*.py)) \
		$(addprefix tests/python/test_,fuse_inside_pytorch.py gradients.py gradient_programs.py)

test-slow:
	scripts/setup.sh full
	scripts/python-env.sh full
	$(PYTHON) -m pytest --quiet --numprocesses $(JOBS) -m slow

test-more-cases:
	RIDGELINE_TEST_SCALE=20 ctest --preset release --parallel $(JOBS)
	RIDGELINE_TEST_SCALE=20 $(PYTHON) -m pytest --quiet --numprocesses $(JOBS)

test-accuracy:
	$(PYTHON) benchmarks/accuracy.py
	$(PYTHON) benchmarks/accuracy.py --exhaustive exp exp2 expm1 log log2 log10 log1p sin cos \
		asin acos atan sinh cosh tanh erf erfc sigmoid

test-heavy:
	scripts/setup.sh full
	cmake --build build --parallel $(JOBS) --target heavy_test emulated_test
	build/tests/heavy_test
	build/tests/emulated_test

# Needs the build folder of `make sanitize`.
sanitize-all:
	cmake --build build-sanitize --parallel $(JOBS)
	ctest --preset sanitize --parallel $(JOBS) -LE '^(limits|limits_of_memory|package)$$'

# The source distribution and the wheels, in dist/. PYTHONS=3.13 makes just that wheel.
wheel:
	scripts/wheel.sh $(PYTHONS)

# Needs the build folder of `make test`.
manual:
	scripts/setup.sh manual
	scripts/manual.sh

# Needs the build folder of `make test`.
lint:
	scripts/setup.sh lint
	scripts/lint.sh

clean:
	rm -rf build build-races build-sanitize build-toolchains build-wheel

.PHONY: demo test-full lint clean $(FULL_STAGES)
