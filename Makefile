# Every target sets up what it needs. All cargo calls share one profile and one set of features,
# so the dependencies are compiled once.
RUN := scripts/env
CARGO_FLAGS := --release --workspace --locked

.PHONY: build demo demo-chat wheel python test check-installs lint bench

build:
	@$(RUN) scripts/setup
	$(RUN) cargo build $(CARGO_FLAGS)
	@$(RUN) sh -c 'install -D "$$CARGO_TARGET_DIR/release/tidegraph" bin/tidegraph'

# make demo [DATA=edges.csv] [WITH="resolution = '5 minutes'"]
demo: build
	@examples/demo.sh

# make demo-chat [DATA=stream.live_chat.json]
demo-chat: build
	@examples/demo-chat.sh

wheel:
	@$(RUN) scripts/setup
	$(RUN) scripts/wheel

# Puts the wheel into the build's own virtual environment, for `scripts/env python`.
python: wheel
	$(RUN) pip install --quiet --no-deps --force-reinstall dist/tidegraph-*.whl

test:
	@$(RUN) scripts/setup tests/requirements.txt
	$(RUN) cargo test $(CARGO_FLAGS) --no-fail-fast
	@$(MAKE) --no-print-directory python
	$(RUN) pytest

# Installs Tidegraph in each way that the README gives, outside the checkout.
check-installs: wheel
	$(RUN) scripts/check-installs

lint:
	@$(RUN) scripts/setup tests/requirements.txt .ci/requirements.txt
	$(RUN) cargo fmt --all --check
	$(RUN) cargo clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	$(RUN) cargo clippy $(CARGO_FLAGS) --exclude tidegraph-python --no-default-features -- -D warnings
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

bench: build python
	@$(RUN) scripts/setup benches/requirements.txt
	$(RUN) python benches/store_speed.py
	$(RUN) python benches/train_speed.py
	$(RUN) python benches/encode_speed.py
	$(RUN) python benches/feature_speed.py
