"""The asyncio client. The blocking one is generated from it: see `generate_blocking.py`."""
