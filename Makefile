# Every target sets up what it needs. All cargo calls share one profile and one set of features,
# so the dependencies are compiled once.
RUN := scripts/env
CARGO_FLAGS := --release --workspace --locked
SETUP := $(RUN) scripts/setup scripts/requirements.txt
copy = $(RUN) sh -c 'mkdir -p bin && cp -f "$$CARGO_TARGET_DIR/release/$(1)" bin/tidegraph'

.PHONY: build demo demo-chat wheel python test check-installs lint bench

# Leaves the command with everything, networks included, at bin/tidegraph.
build:
	@$(SETUP)
	$(RUN) cargo build $(CARGO_FLAGS)
	@$(call copy,tidegraph-torch)

# make demo [DATA=edges.csv] [WITH="resolution = '5 minutes'"]
# It needs neither Python nor torch. Once another target has installed torch, it trains TGN too.
demo: COMMAND = $(shell $(RUN) sh -c 'test -e "$$VIRTUAL_ENV/installed-scripts-requirements.txt" \
	&& echo tidegraph-torch || echo tidegraph')
demo:
	@$(RUN) scripts/setup
	$(RUN) cargo build $(CARGO_FLAGS) --bin $(COMMAND)
	@$(call copy,$(COMMAND))
	@examples/demo.sh

# make demo-chat [DATA=stream.live_chat.json]
demo-chat: build
	@examples/demo-chat.sh

wheel:
	@$(SETUP)
	$(RUN) scripts/wheel

# Puts the wheels into the build's own virtual environment, for `scripts/env python`.
python: wheel
	$(RUN) pip install --quiet --no-deps --force-reinstall dist/tidegraph*.whl

test:
	@$(SETUP) tests/requirements.txt
	$(RUN) cargo test $(CARGO_FLAGS) --no-fail-fast
	$(RUN) cargo build $(CARGO_FLAGS) --bin tidegraph
	@$(MAKE) --no-print-directory python
	$(RUN) pytest

# Installs Tidegraph in each way that the manual gives. ONLY=wheels or ONLY=sources does a part.
check-installs: wheel
	$(RUN) scripts/check-installs $(ONLY)

lint:
	@$(SETUP) tests/requirements.txt .ci/requirements.txt
	$(RUN) cargo fmt --all --check
	$(RUN) cargo clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

bench: build python
	@$(SETUP) benches/requirements.txt
	$(RUN) python benches/store_speed.py
	$(RUN) python benches/temporal_speed.py
	$(RUN) python benches/change_speed.py
	$(RUN) python benches/import_speed.py
	$(RUN) python benches/algorithm_speed.py
	$(RUN) python benches/train_speed.py
	$(RUN) python benches/encode_speed.py
	$(RUN) python benches/feature_speed.py
	$(RUN) python benches/predict_speed.py
	$(RUN) python benches/link_speed.py
