"""A PyTorch network under ONNX Runtime."""

import tempfile
import warnings
from collections.abc import Callable

import onnxruntime
import torch


def onnx_runtime(module: torch.nn.Module, shape: tuple[int, ...]) -> Callable[[torch.Tensor], torch.Tensor]:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        file = f"{folder}/model.onnx"
        torch.onnx.export(module, (torch.zeros(shape),), file, input_names=["x"], dynamo=False)
        session = onnxruntime.InferenceSession(file)
    return lambda batch: torch.from_numpy(session.run(None, {"x": batch.contiguous().numpy()})[0])
