# Each target installs what it lacks, builds, and runs. CMakeLists.txt is the build itself.

JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 900
PYTHON = PYTHONPATH=$(CURDIR)/build/python build/python-env/bin/python
# The oldest PyTorch that the torch.compile back end supports.
OLDEST_TORCH = 2.10.0

.PHONY: demo test sanitize fuzz test-full lint clean

demo:
	scripts/setup.sh build
	test -f build/build.ninja || cmake --preset release -DRIDGELINE_TESTS=OFF
	cmake --build build --parallel $(JOBS) --target ridgeline_command ridgeline_lab_main
	build/ridgeline bench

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

test-full: test sanitize fuzz
	scripts/setup.sh full
	RIDGELINE_TEST_SCALE=20 ctest --preset release --parallel $(JOBS)
	RIDGELINE_TEST_SCALE=20 $(PYTHON) -m pytest --quiet --numprocesses $(JOBS)
	scripts/python-env.sh full
	$(PYTHON) -m pytest --quiet --numprocesses $(JOBS) -m slow
	$(PYTHON) benchmarks/accuracy.py
	$(PYTHON) benchmarks/accuracy.py --exhaustive exp exp2 expm1 log log2 log10 log1p sin cos \
		asin acos atan sinh cosh tanh erf erfc sigmoid
	scripts/make-env.sh build/oldest-torch-env $(OLDEST_TORCH) cloudpickle hypothesis numpy pytest \
		pytest-xdist
	PYTHONPATH=$(CURDIR)/build/python build/oldest-torch-env/bin/python -m pytest --quiet \
		--numprocesses $(JOBS) $(filter-out %_op_db.py,$(wildcard tests/python/test_backend*.py)) \
		$(addprefix tests/python/test_,fuse_inside_pytorch.py gradients.py gradient_programs.py)
	scripts/test-wheel.sh
	scripts/test-pythons.sh
	cmake --build build --parallel $(JOBS) --target heavy_test emulated_test
	build/tests/heavy_test
	build/tests/emulated_test
	cmake --build build-sanitize --parallel $(JOBS)
	ctest --preset sanitize --parallel $(JOBS) -LE '^(limits|limits_of_memory|package)$$'

# Needs the build folder of `make test`.
lint:
	scripts/setup.sh lint
	scripts/lint.sh

clean:
	rm -rf build build-sanitize build-races
