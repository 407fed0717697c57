"""PyTorch's version of each backbone, holding the same weights as ours."""

import copy
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch
from safetensors.torch import load, save_file
from torch import nn

from benchmarks import machine
from tests.backbones import reference

PRETRAINED = {
    "efficientnet_b0": "timm/efficientnet_b0.ra_in1k",
    "vgg16": "timm/vgg16.tv_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "densenet121": "timm/densenet121.tv_in1k",
    "inception_v3": "timm/inception_v3.tv_in1k",
    "dinov2": "facebook/dinov2-small",
}
DAMPING = 0.7
_DINOV2_SMALL = {"model_type": "dinov2", "hidden_size": 384, "num_attention_heads": 6, "image_size": 518}


def device() -> str:
    """The one that boneax runs on."""
    return "cuda" if machine.on_gpu() else "cpu"


def placed(module: nn.Module, layout: torch.memory_format) -> nn.Module:
    """A copy on the device. On a GPU, cuDNN may search for its best kernels, but not round to TF32."""
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    return copy.deepcopy(module).to(device(), memory_format=layout)  # type: ignore[call-overload]


class Peer(NamedTuple):
    module: nn.Module  # in eval mode: normalised NCHW floats -> features
    weights: str  # for `backbones.load`
    mean: tuple[float, ...]
    std: tuple[float, ...]

    def scales(self) -> torch.Tensor:
        """The mean and the deviation of pixels that run to 255, on the device."""
        return 255 * torch.tensor([self.mean, self.std], device=device()).reshape(2, 3, 1, 1)


class ClassToken(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.model(images).pooler_output


def peer(name: str, folder: str | Path, *, seeded: bool = False, damped: bool = False) -> Peer:
    """Published weights if `name` is in PRETRAINED, or else seeded ones, saved under `folder`.

    `name` is a backbone, or one of the small DINOv2 variants in `reference.DINOV2_CONFIGS`.
    `damped` weakens a seeded MixNet's projections, which otherwise amplify bfloat16's rounding to 27%.
    """
    repository = None if seeded else PRETRAINED.get(name)
    own_folder = Path(folder) / name
    gain = DAMPING if damped and name.startswith("mixnet") else 1.0
    build = _dinov2 if name.startswith("dinov2") else partial(_timm, projection_gain=gain)
    module, mean, std = build(name, repository, own_folder)
    return Peer(module.eval(), repository or str(own_folder), tuple(mean), tuple(std))


def _timm(name: str, repository: str | None, folder: Path, projection_gain: float) -> tuple:
    model = timm.create_model(f"hf-hub:{repository}" if repository else name, pretrained=bool(repository))
    if not repository:
        tensors = _seeded(model.state_dict())
        model.load_state_dict({k: v * projection_gain if "conv_pwl" in k else v for k, v in tensors.items()})
        folder.mkdir(parents=True, exist_ok=True)
        save_file(model.state_dict(), folder / "model.safetensors")
    scales = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
    if name.startswith("vgg"):
        # timm slides the dense layer over a larger map; torchvision pools the map first, and so do we.
        kernel, dense = model.pre_logits.fc1, nn.Linear(512 * 7 * 7, 4096, device="meta")
        dense.weight, dense.bias = nn.Parameter(kernel.weight.flatten(1)), kernel.bias
        return nn.Sequential(model.features, nn.AdaptiveAvgPool2d(7), nn.Flatten(), dense, nn.ReLU()), *scales
    model.reset_classifier(0)
    return model, *scales


def _dinov2(name: str, repository: str | None, folder: Path) -> tuple:
    import transformers

    transformers.logging.disable_progress_bar()
    if not repository:
        # Seed the saved file, for transformers renames its tensors as it loads them.
        settings: Any = reference.DINOV2_CONFIGS.get(name, _DINOV2_SMALL)
        config = transformers.AutoConfig.for_model(**settings)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
        file = folder / "model.safetensors"
        save_file(_seeded(load(file.read_bytes())), file, {"format": "pt"})
    model = transformers.AutoModel.from_pretrained(repository or folder)
    return ClassToken(model), timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD


def _seeded(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {
        name: torch.from_numpy(reference.tensor(name, tuple(old.shape))) if old.is_floating_point() else old
        for name, old in tensors.items()
    }
