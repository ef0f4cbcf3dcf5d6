import pytest
import torch


@pytest.fixture(autouse=True)
def one_thread():
    """As in a worker. The tensors are small, and more threads only contend."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
