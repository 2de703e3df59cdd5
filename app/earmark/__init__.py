"""Earmark: chat about documents with a model that runs on this computer."""

import os

# The runtime's wheels report usage unless this is set before they load. Children inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
