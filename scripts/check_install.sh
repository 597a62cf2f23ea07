#!/usr/bin/env bash
# Install the last commit from a wheel and from its git URL, and use it outside the checkout.
set -euo pipefail
root=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
url="git+file://$root@$(git -C "$root" rev-parse HEAD)"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
export CLOUDVIGIL_DATA=$scratch/no-data

python3 -m venv environment
PATH=$scratch/environment/bin:$PATH
pip install --quiet --constraint "$root/constraints.txt" torch
pip wheel --quiet --no-deps --wheel-dir dist "$url"

names_extra() {
    local extra=$1 said
    shift
    said=$(cloudvigil "$@" 2>&1) && return 1
    grep -F "pip install 'cloudvigil[$extra]'" <<<"$said"
}

for source in dist/*.whl "$url"; do
    pip uninstall --quiet --yes cloudvigil 2>/dev/null
    pip install --quiet --constraint "$root/constraints.txt" "$source"
    (
        cd "$(mktemp -d -p "$scratch")"
        time cloudvigil demo --out demo | tail -1
        cloudvigil run papers/som --out som --set seeds=1 "$@" | tail -1
        cloudvigil detect demo/fleet.csv --out incidents | tail -1
        cloudvigil forecast demo/fleet.csv --metrics cpu --horizon 12 --out outlook | tail -1
        cloudvigil fit demo/fleet.csv --out model | tail -1
        echo '{prometheus: "http://127.0.0.1:9", model: model}' >watch.yaml
        names_extra live watch watch.yaml
        names_extra onnx export model --onnx model.onnx
        names_extra cluster run smoke/som --out cluster --scheduler tcp://127.0.0.1:9
        names_extra record record --out recording.csv
        names_extra chronos forecast demo/fleet.csv --model chronos-2 --out chronos
    )
done
