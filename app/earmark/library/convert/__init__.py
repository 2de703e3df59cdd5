"""Turns a safetensors checkpoint into an ONNX graph and its weights."""
