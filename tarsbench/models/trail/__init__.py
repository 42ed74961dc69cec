"""Trail, an online ranker for the next item. docs/trail.md describes it.

`memory` is what it keeps of the events, and `signals` reads that for a request. `scoring` picks a shortlist,
which `network` orders. `practice` trains both. `loop` is the kernel, and `model` its Python side.
"""
