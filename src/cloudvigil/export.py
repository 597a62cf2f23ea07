"""Neural detectors as ONNX files, so that an agent on a VM needs neither torch nor cloudvigil."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cloudvigil import __version__
from cloudvigil.core.arrays import Array, offsets_of
from cloudvigil.core.errors import CloudvigilError, InputError
from cloudvigil.core.estimators.classifier import Classifier
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.saving.files import write_atomically
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.core.tables.times import NANOSECONDS_PER_DAY
from cloudvigil.nn.scorer import Exportable, Scorer
from cloudvigil.preprocessing import Windows

try:
    import onnx
    import onnxruntime
    import onnxscript.ir.passes.common as passes
except ImportError:
    raise CloudvigilError("export needs ONNX: pip install 'cloudvigil[onnx]'") from None

__all__ = ["to_onnx"]

FORMAT_VERSION = 1
TOLERANCE = 1e-4

_OPSET = 18
_TRIAL_SPREADS = (0.1, 0.3, 1, 1, 2, 3, 10, 30)
_TRIAL_WINDOWS = 16


def to_onnx(model: Model, path: str | Path, overwrite: bool = False) -> float:
    """Write a neural detector as an ONNX file, which takes readings in their own units.

    The file is first tried in onnxruntime, and is written only if it gives the model's own scores.

    Parameters
    ----------
    model : Model
        A fitted `tcn-cnn`, another classifier that is one network, or a contrastive detector.
    path : str or Path
        The file to write.
    overwrite : bool
        Whether an existing file may be replaced.

    Returns
    -------
    float
        The largest difference between the file's results and the model's, at most 0.0001.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> from cloudvigil.export import to_onnx
    >>> model = cv.create("contrastive", epochs=1).fit(cv.simulate(vms=1))  # doctest: +SKIP
    >>> to_onnx(model, "model.onnx") <= 1e-4  # doctest: +SKIP
    True
    >>> to_onnx(cv.create("robust-z"), "model.onnx")
    Traceback (most recent call last):
    cloudvigil.core.errors.InputError: robust-z cannot be exported; ...
    """
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the file to write")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; choose another name or pass --overwrite")
    if not (isinstance(model, Detector) and isinstance(model, Exportable)):
        raise InputError(
            f"{model.registered_as} cannot be exported; tcn-cnn, other classifiers that are one "
            "network, and the contrastive detectors can"
        )
    # The file computes in single precision on any processor, so that is what it is held to.
    exact = {"precision": "float32"} if "precision" in type(model).model_fields else {}
    reference = deepcopy(model).model_copy(update=exact)
    reference.place("cpu")
    scorer = reference.scorer().eval()
    feed, expected = _trial(reference, scorer)

    graph = _convert(scorer, feed, list(expected))
    onnx.helper.set_model_props(graph, _metadata(model, scorer))
    content = graph.SerializeToString()
    difference = _largest_difference(content, feed, expected)
    if not difference <= TOLERANCE:
        raise CloudvigilError(
            f"the exported {model.registered_as} differs from the model by {difference:.2g}, "
            f"more than {TOLERANCE:g}; nothing was written"
        )
    write_atomically(path, content)
    return difference


def _metadata(model: Detector, scorer: Scorer) -> dict[str, str]:
    inputs = model.inputs
    facts = {
        "format_version": FORMAT_VERSION,
        "cloudvigil": __version__,
        "model": model.registered_as,
        "metrics": inputs.metrics,
        "window": model.window,
        "step_seconds": 86_400 * inputs.step / NANOSECONDS_PER_DAY if inputs.dated else None,
        "threshold": model.threshold,
        "classes": model.classes if isinstance(model, Classifier) else None,
        "vms": inputs.entities if scorer.by_vm else None,
        "medians": inputs.medians[:-1].tolist() if scorer.by_vm else inputs.medians[-1].tolist(),
    }
    return {name: json.dumps(fact) for name, fact in facts.items()}


def _trial(model: Detector, scorer: Scorer) -> tuple[dict[str, Array], dict[str, Array]]:
    """Made-up windows, typical to extreme, and the model's answers through its public methods."""
    inputs, rng, rows = model.inputs, np.random.default_rng(0), model.window + _TRIAL_WINDOWS - 1
    feeds, answers = [], []
    for spread in _TRIAL_SPREADS:
        vm = int(rng.integers(len(scorer.offset)))
        noise = rng.normal(size=(2, rows, len(inputs.metrics)))
        scaled = spread * (noise[0] / 2 + noise[1].cumsum(axis=0) / np.sqrt(rows))
        values = scorer.offset[vm].numpy() + scorer.scale[vm].numpy() * scaled
        time = (np.arange(rows) * inputs.step).view("datetime64[ns]" if inputs.dated else np.int64)
        offsets, ends = offsets_of(np.array([rows])), np.arange(model.window - 1, rows)
        data = Telemetry(inputs.entities[vm : vm + 1], offsets, time, inputs.metrics, values)

        feeds.append({"readings": Windows(values, ends, model.window)[:]})
        answers.append({"score": model.score(data).values[ends]})
        if scorer.by_vm:
            feeds[-1]["vm"] = np.full(len(ends), vm, np.int64)
        if isinstance(model, Classifier):
            answers[-1]["probabilities"] = model.predict_proba(data).values[ends]
    return _joined(feeds), _joined(answers)


def _joined(parts: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _convert(scorer: Scorer, feed: dict[str, Array], outputs: list[str]) -> Any:
    batch = torch.export.Dim("batch")
    with _quietly():
        program = torch.onnx.export(
            scorer,
            tuple(torch.from_numpy(array).contiguous() for array in feed.values()),
            input_names=list(feed),
            output_names=outputs,
            dynamic_shapes=[{0: batch} for _ in feed],
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    # Each node comes with a stack trace, which holds this machine's paths.
    passes.ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter talks of its own internals; whether it worked is checked afterwards."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise CloudvigilError(f"torch cannot convert this network to ONNX: {cause}") from error
    except ImportError as error:  # Each torch needs an onnxscript that knows it, but declares none.
        raise CloudvigilError(f"{error}; try pip install --upgrade onnxscript") from error
    finally:
        logging.disable(logging.NOTSET)


def _largest_difference(
    content: bytes, feed: dict[str, Array], expected: dict[str, Array]
) -> float:
    """Over batches of other sizes than the one that was traced."""
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    differences = [
        np.abs(found - expected[name][rows]).max()
        for rows in (slice(1), slice(1, None))
        for name in expected
        for found in session.run([name], {key: array[rows] for key, array in feed.items()})
    ]
    return float(np.max(differences))
