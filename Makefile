# Each target does its own set-up, and says what it installs. CMake does the building.
#
#   make         build/bin/kernweld and build/lib/
#   make demo    classify Fashion-MNIST on the best device present
#   make test    the C and Python tests
#   make lint    formatters, linters and type checks; FILES='a.c b.py' narrows it
#   make fuzz    each parser under libFuzzer; FUZZ=csv picks targets, FUZZ_SECONDS=600 each
#   make windows the DLLs and the command for Windows, in build/windows/bin/
#   make packages  .deb files, a zip for Windows, a wheel and an sdist, in dist/
#   make abi     record the libraries' interfaces anew, after adding to them
#   make bench   time against the rivals; ROWS='knn-*' picks rows, DEVICE=cuda the device

JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=
DEVICE ?= cpu
FUZZ ?= csv binary network words formula spirv
FUZZ_SECONDS ?= 600
export JOBS
MAKEFLAGS += --no-print-directory

build = cmake -S . -B build $(1) $(CMAKE_FLAGS) && cmake --build build -j $(JOBS)

.PHONY: all demo test lint bench fuzz windows packages abi clean
.NOTPARALLEL:

all:
	@scripts/need.sh build
	@$(call build)

demo: all
	@data=$$(scripts/fashion.sh) && set -x && build/bin/kernweld knn \
	    "$$data/train-images-idx3-ubyte.gz" "$$data/t10k-images-idx3-ubyte.gz" -k 5 \
	    --labels "$$data/train-labels-idx1-ubyte.gz" --truth "$$data/t10k-labels-idx1-ubyte.gz" \
	    -o build/demo.csv

test: build/venv/test.installed
	@scripts/need.sh build test clc mpi mpich mono wine display deb abi manual
	@$(MAKE) windows CMAKE_FLAGS='-DKW_TESTS=ON -DKW_CUDA=OFF $(CMAKE_FLAGS)'
	@$(call build,-DKW_TESTS=ON)
	@scripts/test.sh build

lint: build/venv/lint.installed
	@scripts/need.sh build test clc lint mpi
	@$(call build,-DKW_TESTS=ON -DKW_WERROR=ON)
	@scripts/lint.sh $(FILES)

bench: all build/venv/bench.installed
	@scripts/need.sh bench
	@cmake --build build --target bench_drivers
	@data=$$(scripts/fashion.sh) && set -f && \
	    KERNWELD_FASHION="$$data" build/venv/bin/python -m bench --device $(DEVICE) $(ROWS)

fuzz:
	@scripts/need.sh build test clc python fuzz
	@$(call build)
	@CC=clang CXX=clang++ cmake -S . -B build/fuzz -DKW_FUZZ=ON -DKW_SANITIZE=ON -DKW_TESTS=ON \
	    -DKW_CUDA=OFF -DKW_MPI=OFF -DCMAKE_C_FLAGS_RELEASE='-O1 -g1' $(CMAKE_FLAGS)
	@cmake --build build/fuzz -j $(JOBS) --target $(FUZZ:%=fuzz_%)
	@scripts/fuzz.sh build/fuzz $(FUZZ_SECONDS) $(FUZZ)

windows:
	@scripts/need.sh mingw windows
	@scripts/vkd3d.sh >/dev/null
	@libraries=$$(scripts/windows-libraries.sh) && \
	    cmake -S . -B build/windows -DCMAKE_TOOLCHAIN_FILE=cmake/mingw.cmake -DKW_CUDA=ON \
	    -DCMAKE_FIND_ROOT_PATH="$$libraries" $(CMAKE_FLAGS) && cmake --build build/windows -j $(JOBS)

packages: build/venv/packages.installed
	@scripts/need.sh build deb
	@$(MAKE) all windows
	@cpack --config build/CPackConfig.cmake -B dist
	@cpack --config build/windows/CPackConfig.cmake -B dist
	@rm -r dist/_CPack_Packages
	@build/venv/bin/python -m build --quiet --sdist --no-isolation
	@scripts/wheel.sh build/lib/libkernweld.so dist

abi: all
	@scripts/need.sh python abi
	@python3 scripts/abi.py --renew build/lib

clean:
	rm -rf build

build/venv/test.installed: scripts/requirements/packages.txt
build/venv/bench.installed: scripts/requirements/torch.txt
build/venv/%.installed: scripts/requirements/%.txt scripts/requirements/base.txt
	@scripts/need.sh python
	@test -x build/venv/bin/pip || python3 -m venv build/venv
	@echo "Installing into build/venv:" $$(sed '/^[-#]/d; s/ *;.*//; s/==.*//' $^ | sort -u)
	@build/venv/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@
