"""The running half of the engine. `scheduler.py` is its main loop, and `batch.py` the state that it works on."""
