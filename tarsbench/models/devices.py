"""Which processor or GPU a PyTorch model trains on."""

import os

import torch

from tarsbench.core import clock
from tarsbench.core.errors import ModelError
from tarsbench.core.memory import lack_of_memory


def pick_device(requested: str) -> torch.device:
    """The device for the parameter `device`, which is auto, cpu or cuda."""
    with clock.paused():  # a process starts CUDA once, which is no part of a model's time
        card = _working_card(requested)
    if card is not None:
        return torch.device("cuda", card)
    if requested == "cuda":
        raise ModelError("device is cuda, but PyTorch finds no CUDA device on which it can run")
    return torch.device("cpu")


def hardware_name(requested: str) -> str:
    """Either "cpu" or every kind of GPU here, so that all processes agree whichever card each takes."""
    if _working_card(requested) is None:
        return "cpu"
    names = {torch.cuda.get_device_name(card) for card in range(torch.cuda.device_count())}
    return " + ".join(sorted(names))


def _working_card(requested: str) -> int | None:
    """The number of the GPU to train on, or None for the CPU.

    A full card is the last choice, and training on it fails. The CPU in its place would give other figures,
    which a run would store as the GPU's.
    """
    if requested == "cpu" or not torch.cuda.is_available():
        return None
    cards = list(range(torch.cuda.device_count()))
    full_card = None
    while cards:  # trying a card takes some of its memory for good, so no more are tried than need be
        card = _preferred(cards)
        try:  # `is_available` is true even if this build of PyTorch has no code for the card
            torch.ones(1, device=torch.device("cuda", card)).add(1).item()
            return card
        except RuntimeError as error:
            if lack_of_memory(error):
                full_card = card
        cards.remove(card)
    return full_card


def _preferred(cards: list[int]) -> int:
    """Numbered workers take the cards in turn. Any other process takes the emptiest."""
    worker = os.environ.get("TARSBENCH_WORKER", "")
    if worker.isdecimal():
        return cards[int(worker) % len(cards)]
    first = os.getpid() % len(cards)  # processes that start together find all cards equally empty
    return max(cards[first:] + cards[:first], key=_free_memory)


def _free_memory(card: int) -> int:
    try:
        free, _total = torch.cuda.mem_get_info(card)
    except RuntimeError:
        return 0
    return free
