"""The one way to answer a question. `pipeline.py` is the place to start."""
