"""The execution providers, as rows of data. docs/devices.md says which have ever been run."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["npu", "gpu", "cpu"]
KINDS: tuple[Kind, ...] = ("npu", "gpu", "cpu")
"""In the order that `auto` tries them."""

Layout = Literal["whole", "layers"]
"""What a transfer takes the place of in a device's graph: the model, or each layer's attention."""

HALF = "half"
"""Not an installed variant: the fp16 graph that the converter writes beside a CPU variant's."""
HALF_GRAPH = "model.fp16.onnx"

_SWAP = "pip uninstall onnxruntime-genai onnxruntime, then pip install"
_OLDER = "untested, and on an older runtime than Earmark asks for"
_WINDOWS_ML = (
    f'{_SWAP} onnxruntime-genai-winml "windowsml[with-ort]", '
    f"and run earmark doctor --get-providers ({_OLDER})"
)


@dataclass(frozen=True)
class Provider:
    name: str
    """As in `--device`, and the name of the model variant that is built for it."""
    title: str
    genai_name: str
    runtime_name: str
    kind: Kind
    """What it runs on, where the runtime does not say."""
    install: str
    plugin: str | None = None
    """The Python package that holds its library, unless a build of the runtime does."""
    also_runs: tuple[str, ...] = ()
    """The other variants that it can load, best first."""
    folder_words: tuple[str, ...] = ()
    """What publishers call its variant's folder, apart from `name`."""
    kind_option: str | None = None
    """The provider option that picks between NPU, GPU and CPU."""
    layouts: tuple[Layout, ...] = ("whole", "layers")
    """Those of the graph that saves its cache, in the order that they are tried."""
    cache_on_host: bool = False
    """Whether the generator keeps its cache in the CPU's memory."""


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "qnn", "Qualcomm QNN", "QNN", "QNNExecutionProvider", "npu",
            "pip install onnxruntime-qnn", plugin="onnxruntime_qnn",
        ),
        Provider(
            "ryzenai", "AMD Ryzen AI", "RyzenAI", "RyzenAILightExecutionProvider", "npu",
            "install AMD's Ryzen AI Software, and install Earmark's folder into its environment "
            "with pip's --no-deps", folder_words=("hybrid",),
        ),
        Provider(
            "vitisai", "AMD Vitis AI", "VitisAI", "VitisAIExecutionProvider", "npu", _WINDOWS_ML,
        ),
        Provider(
            "tensorrt", "NVIDIA TensorRT-RTX", "NvTensorRtRtx", "NvTensorRTRTXExecutionProvider",
            "gpu", f"{_SWAP} onnxruntime-genai-cuda onnxruntime-ep-nv-tensorrt-rtx",
            plugin="onnxruntime_ep_nv_tensorrt_rtx", folder_words=("trt", "nvtensorrtrtx"),
        ),
        Provider(
            "cuda", "NVIDIA CUDA", "cuda", "CUDAExecutionProvider", "gpu",
            f"{_SWAP} onnxruntime-genai-cuda", also_runs=(HALF,), folder_words=("gpu",),
        ),
        Provider(
            "openvino", "Intel OpenVINO", "OpenVINO", "OpenVINOExecutionProvider", "cpu",
            "pip install onnxruntime-ep-openvino", plugin="onnxruntime_ep_openvino",
            also_runs=("cpu",), kind_option="device_type", layouts=("layers",), cache_on_host=True,
        ),
        Provider(
            "webgpu", "WebGPU", "WebGPU", "WebGpuExecutionProvider", "gpu",
            "pip install onnxruntime-ep-webgpu", plugin="onnxruntime_ep_webgpu",
            also_runs=(HALF, "cpu"),
        ),
        Provider(
            "dml", "DirectML", "DML", "DmlExecutionProvider", "gpu",
            "pip install onnxruntime-ep-webgpu, and use WebGPU for the same GPU. DirectML's own "
            f"build, onnxruntime-genai-directml, is {_OLDER}", folder_words=("directml", "gpu"),
        ),
    )
}  # fmt: skip
"""Among providers of one kind, `auto` tries them in this order."""


@dataclass(frozen=True)
class Device:
    """A piece of hardware as one provider offers it. `version` is that of the provider's code."""

    provider: str
    kind: Kind
    hardware: str = ""
    version: str = ""

    def __str__(self) -> str:
        return f"{PROVIDERS[self.provider].title} on the {self.kind.upper()}"


def provider_called(text: str) -> Provider | None:
    """The provider that a genai_config.json means, in any spelling that the runtime takes."""
    name = text.lower().removesuffix("executionprovider")
    return next((p for p in PROVIDERS.values() if p.genai_name.lower() == name), None)
