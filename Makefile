# Each target installs what it lacks, builds, and runs. CMakeLists.txt is the build itself.

JOBS ?= $(shell nproc)
PYTHON = PYTHONPATH=$(CURDIR)/build/python build/python-env/bin/python

.PHONY: demo test test-full lint clean

demo:
	scripts/setup.sh build
	test -f build/build.ninja || cmake --preset release -DRIDGELINE_TESTS=OFF
	cmake --build build --parallel $(JOBS) --target ridgeline_command
	build/ridgeline bench

test:
	scripts/setup.sh build test
	scripts/python-env.sh
	cmake --preset release -DRIDGELINE_TESTS=ON -DRIDGELINE_PYTHON=ON
	cmake --build build --parallel $(JOBS)
	ctest --preset release --parallel $(JOBS)
	$(PYTHON) -m pytest --quiet --numprocesses $(JOBS)

test-full: test
	scripts/setup.sh full
	RIDGELINE_TEST_SCALE=20 ctest --preset release --parallel $(JOBS)
	RIDGELINE_TEST_SCALE=20 $(PYTHON) -m pytest --quiet --numprocesses $(JOBS)
	scripts/python-env.sh models
	$(PYTHON) -m pytest --quiet --numprocesses $(JOBS) -m slow
	$(PYTHON) benchmarks/accuracy.py --exhaustive exp log tanh erf sigmoid
	scripts/test-wheel.sh
	cmake --preset sanitize
	cmake --build build-sanitize --parallel $(JOBS)
	ctest --preset sanitize --parallel $(JOBS)

# Needs the build folder of `make test`.
lint:
	scripts/setup.sh lint
	scripts/lint.sh

clean:
	rm -rf build build-sanitize
