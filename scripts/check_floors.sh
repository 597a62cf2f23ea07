#!/usr/bin/env bash
# Run a quick part of the tests with every dependency at exactly the lower bound in pyproject.toml.
#
# It needs uv. The environment is temporary: on Linux it takes 8 GB with PyPI's torch, which brings
# CUDA. UV_TORCH_BACKEND=cpu has uv fetch PyTorch's small CPU build instead.
set -euo pipefail
cd "$(dirname "$0")/.."
unset PYTHONPATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export UV_CACHE_DIR=${UV_CACHE_DIR:-$scratch/cache}

grep -oE '"[A-Za-z0-9_-]+>=[0-9.]+' pyproject.toml | sed 's/"//; s/>=/==/' >"$scratch/floors.txt"
uv venv --quiet --python "${PYTHON:-python3}" "$scratch/venv"
uv pip install --quiet --python "$scratch/venv" --constraint "$scratch/floors.txt" '.[dev]'

# Between them, these call every library but chronos-forecasting and libvirt.
"$scratch/venv/bin/pytest" -n auto --maxprocesses 4 --dist loadscope --disable-warnings \
    tests/{baselines,cli,core,data,metrics,nn,recording,stored} \
    tests/contract/test_export.py tests/live/test_source.py tests/parallel/test_fleets.py \
    tests/parallel/test_cluster.py::test_files_are_read_here_and_once "$@"
