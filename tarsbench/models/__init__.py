"""The models. `registry.py` names them."""
