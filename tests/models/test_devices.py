"""The choice of a GPU, its memory and its generators, on a mock of CUDA."""

import os

import pytest
import torch
from support import cli, demo, table_of, write

import tarsbench
from tarsbench.core.errors import ModelError
from tarsbench.models.devices import pick_device
from tarsbench.models.networks import repeatable

TOO_OLD = "Tesla K80"
FULL = "A100, with no memory left"


@pytest.fixture
def install(monkeypatch):
    """Give the machine cards with these names, and this much free memory."""

    def install(*names, free=(1, 1, 1)):
        real_ones = torch.ones

        def ones(*shape, device=None):
            if device and device.type == "cuda" and names[device.index] == TOO_OLD:
                raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
            if device and device.type == "cuda" and names[device.index] == FULL:
                raise RuntimeError("CUDA error: out of memory")
            return real_ones(*shape)

        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(names))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(names))
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda card: names[card])
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda card: (free[card], max(free)))

    monkeypatch.delenv("TARSBENCH_WORKER", raising=False)
    return install


def cards_of_workers(count, monkeypatch):
    cards = []
    for worker in range(count):
        monkeypatch.setenv("TARSBENCH_WORKER", str(worker))
        cards.append(pick_device("auto").index)
    return cards


@pytest.mark.parametrize("cards", [(), (TOO_OLD,)])
def test_with_no_card_that_works(install, cards):
    install(*cards)
    assert pick_device("auto").type == "cpu"
    assert tarsbench.create_model("rrn").hardware() == "cpu"
    with pytest.raises(ModelError, match="no CUDA device on which it can run"):
        tarsbench.create_model("rrn", device="cuda").fit(demo(600))


def test_workers_take_the_cards_in_turn(install, monkeypatch):
    install("H100", "H100", "H100")
    assert cards_of_workers(5, monkeypatch) == [0, 1, 2, 0, 1]


def test_workers_share_out_the_cards_that_work(install, monkeypatch):
    install(TOO_OLD, "H100", "H100")
    assert sorted(cards_of_workers(6, monkeypatch)) == [1, 1, 1, 2, 2, 2]


def test_another_process_takes_the_emptiest_card_that_works(install):
    install("H100", "H100", TOO_OLD, free=(10, 20, 30))
    assert pick_device("auto") == torch.device("cuda", 1)


def test_processes_that_start_together_spread(install, monkeypatch):
    install("H100", "H100")
    for process in (100, 101):
        with monkeypatch.context() as patch:
            patch.setattr(os, "getpid", lambda process=process: process)
            assert pick_device("auto").index == process - 100


def test_a_model_names_its_hardware(install):
    install("H100", "A100", "H100")
    assert tarsbench.create_model("tcpr").hardware() == "A100 + H100"
    assert tarsbench.create_model("tcpr", device="cpu").hardware() == "cpu"


def test_a_full_card_comes_after_the_others_and_before_the_cpu(install, monkeypatch):
    install(FULL, "H100")
    assert cards_of_workers(2, monkeypatch) == [1, 1]
    install(TOO_OLD, FULL, TOO_OLD)
    assert cards_of_workers(3, monkeypatch) == [1, 1, 1]


FAILING = """
import torch
class Mine:
    def fit(self, ratings):
        raise {}
    def predict(self, queries):
        return [1] * len(queries)
"""
FLAGS = ["--dataset", "demo", "--set", "size=400", "--model", "m.py:Mine"]
ON_THE_GPU = "out of memory on the GPU; try fewer --jobs, smaller batches or the CPU"


@pytest.mark.parametrize(
    ("error", "message"),
    [
        ("torch.cuda.OutOfMemoryError('CUDA out of memory. Tried to allocate 4.00 GiB')", ON_THE_GPU),
        ("RuntimeError('CUDA error: out of memory')", ON_THE_GPU),
        ("RuntimeError('CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`')", ON_THE_GPU),
        ("torch.empty(2**60, dtype=torch.int8)", "out of memory"),
    ],
)
def test_a_lack_of_memory_is_a_message_in_run_and_in_train(error, message):
    write("m.py", FAILING.format(error))
    trained = cli("train", *FLAGS, "--out", "m.model")
    assert trained.returncode == 1 and trained.stderr.endswith(f"error: {message}\n")
    assert cli("run", *FLAGS, "--jobs", 0).returncode == 1
    assert table_of("results/run").status.tolist() == [f"failed: {message}"]


def test_another_error_keeps_its_traceback():
    write("m.py", FAILING.format("RuntimeError('CUDA error: device-side assert triggered')"))
    with pytest.raises(RuntimeError, match="device-side assert"):
        cli("train", *FLAGS, "--out", "m.model")


def test_training_on_a_gpu_is_deterministic_and_puts_the_settings_back(monkeypatch):
    def settings():
        fused_attention = torch.backends.cuda.mem_efficient_sdp_enabled()
        return torch.are_deterministic_algorithms_enabled(), fused_attention

    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    with pytest.raises(KeyboardInterrupt), repeatable(torch.device("cuda")):
        assert settings() == (True, False)
        raise KeyboardInterrupt
    assert settings() == (False, True)


@pytest.fixture
def draw_on_gpu(monkeypatch):
    """A draw from a generator that stands for the GPU's. As there, the first one starts CUDA."""
    generator = torch.Generator()
    draws = []

    def draw():
        draws.append(torch.rand(1, generator=generator).item())
        return draws[-1]

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: bool(draws))
    monkeypatch.setattr(torch.cuda, "manual_seed_all", generator.manual_seed)
    monkeypatch.setattr(torch.cuda, "get_rng_state_all", lambda: [generator.get_state()])
    monkeypatch.setattr(torch.cuda, "set_rng_state_all", lambda states: generator.set_state(*states))
    return draw


def test_a_users_model_has_the_gpus_generator_to_itself(draw_on_gpu):
    class Drawing:
        def fit(self, ratings):
            self.drawn = draw_on_gpu()

        def predict(self, queries):
            return [self.drawn] * len(queries)

    def draws(*seeds):
        models = [tarsbench.create_model(Drawing, seed=seed) for seed in seeds]
        for model in models:
            model.fit(demo(600))
        return [model.drawn for model in models]

    before_cuda_starts = draws(1, 2)
    assert before_cuda_starts == draws(1, 2) == draws(1) + draws(2)

    torch.manual_seed(7)
    expected = [draw_on_gpu(), draw_on_gpu()]
    torch.manual_seed(7)
    first = draw_on_gpu()
    draws(1)
    assert [first, draw_on_gpu()] == expected
